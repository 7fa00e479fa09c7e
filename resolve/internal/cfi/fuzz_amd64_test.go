package cfi

import (
	"slices"
	"testing"
)

// These start inside a sound record. A mutation of a whole table seldom gets past its lengths.

func FuzzProgram(f *testing.F) {
	for op := range byte(cfaNegativeOffset + 1) {
		f.Add([]byte{cfaRememberState, op, rbx, 2, opBreg0 + SP, 8, cfaAdvanceLoc | 1, cfaRestore | rbx})
	}
	f.Fuzz(func(t *testing.T, program []byte) {
		table, err := Parse(amd64, ehFrame(program...), 0)
		if err != nil {
			t.Fatal(err)
		}
		exercise(t, table)
	})
}

func FuzzExpression(f *testing.F) {
	for op := range byte(opNop + 1) {
		f.Add([]byte{opLit0 + 3, opLit0 + 1, opBreg0 + SP, 8, op, 1, 0, opNop, opNop})
	}
	f.Fuzz(func(t *testing.T, expression []byte) {
		regs, stack := values{SP: stackBase, rbx: 3}.regs(), stackOf(1, stackBase+16, 3)
		value, outcome := evaluate(amd64, expression, &regs, stack, stackBase)
		if outcome == Outermost || outcome != Caller && value != 0 {
			t.Fatalf("%#x, %v", value, outcome)
		}
		if outcome != Caller || len(expression) >= maxOperations || slices.Contains(expression, opSkip) || slices.Contains(expression, opBra) {
			return
		}
		if next, outcome := evaluate(amd64, slices.Concat(expression, []byte{opPlusUconst, 1}), &regs, stack, stackBase); outcome != Caller || next != value+1 {
			t.Fatalf("%#x, and after adding 1, %#x, %v", value, next, outcome)
		}
	})
}
