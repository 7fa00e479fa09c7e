package cfi

import (
	"encoding/binary"
	"testing"

	"github.com/proffs/proffs/resolve/internal/arch"
)

const stackBase = 0x7000

// These tests are written in x86-64's registers. The replay tests of package unwind cover the other architectures.
var amd64 = arch.AMD64

const (
	FP, SP, PC, RegCount = 6, 7, 16, 17
	wordSize             = 8
)

func stackOf(words ...uint64) Stack {
	s := Stack{Base: stackBase}
	for _, w := range words {
		s.Bytes = binary.LittleEndian.AppendUint64(s.Bytes, w)
	}
	return s
}

type values map[int]uint64

func (v values) regs() Regs {
	var r Regs
	for reg, value := range v {
		r.Value[reg] = value
		r.Known |= 1 << reg
	}
	return r
}

// checkStep wants the caller's known registers to be exactly those given.
func checkStep(t *testing.T, rule *Rule, from values, stack Stack, outcome Outcome, caller values) {
	t.Helper()
	regs := from.regs()
	if got := rule.Step(&regs, stack); got != outcome {
		t.Fatalf("got %v, want %v", got, outcome)
	}
	if outcome != Caller {
		caller = from
	} else {
		for reg := range RegCount {
			regs.Value[reg] *= regs.Known >> reg & 1
		}
	}
	if want := caller.regs(); regs != want {
		t.Errorf("got  %x\nwant %x", regs, want)
	}
	start := from.regs()
	if n := testing.AllocsPerRun(10, func() { regs := start; rule.Step(&regs, stack) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestConventionalRules(t *testing.T) {
	stack := stackOf(0xa, 0xb, 0xc, 0)
	for name, c := range map[string]struct {
		rule    *Rule
		fp      uint64
		outcome Outcome
		caller  values
	}{
		"frame pointer":       {FramePointerRule(amd64), stackBase + 8, Caller, values{SP: stackBase + 24, FP: 0xb, PC: 0xc}},
		"null frame pointer":  {FramePointerRule(amd64), 0, Broken, nil},
		"frame past the copy": {FramePointerRule(amd64), stackBase + 24, OutOfStack, nil},
		"null return address": {FramePointerRule(amd64), stackBase + 16, Broken, nil},
		"no frame":            {FixedRule(amd64, 0, false), 5, Caller, values{SP: stackBase + 8, FP: 5, PC: 0xa}},
		"fixed":               {FixedRule(amd64, 16, false), 5, Caller, values{SP: stackBase + 24, FP: 5, PC: 0xc}},
		"fixed, saved FP":     {FixedRule(amd64, 16, true), 5, Caller, values{SP: stackBase + 24, FP: 0xb, PC: 0xc}},
		"fixed, too large":    {FixedRule(amd64, 32, true), 5, OutOfStack, nil},
	} {
		t.Run(name, func(t *testing.T) {
			checkStep(t, c.rule, values{SP: stackBase, FP: c.fp, PC: 1, 0: 9}, stack, c.outcome, c.caller)
		})
	}
	if !FramePointerRule(amd64).KeepsFramePointer() || FixedRule(amd64, 8, true).KeepsFramePointer() {
		t.Error("KeepsFramePointer is wrong")
	}
	start := values{SP: stackBase}.regs()
	if n := testing.AllocsPerRun(10, func() { regs := start; FixedRule(amd64, 16, true).Step(&regs, stack) }); n != 0 {
		t.Errorf("a FixedRule that is not kept makes %v allocations", n)
	}
}

func TestWordStaysInTheCopy(t *testing.T) {
	for addr, want := range map[uint64]bool{
		stackBase - 1: false, stackBase: true, stackBase + 8: true, stackBase + 9: false, 0: false, ^uint64(0): false,
	} {
		if _, ok := stackOf(1, 2).Word(amd64, addr); ok != want {
			t.Errorf("Word(%#x): %v", addr, ok)
		}
	}
}

func TestExpressions(t *testing.T) {
	lit := func(n byte) byte { return opLit0 + n }
	regs, stack := values{SP: stackBase, 1: 40}.regs(), stackOf(0x1122334455667788)
	for want, expressions := range map[int64][][]byte{
		-2: {
			{opConst1u + 1, 0xfe}, {opConst1u + 3, 0xfe, 0xff}, {opConst1u + 5, 0xfe, 0xff, 0xff, 0xff}, {opConsts, 0x7e},
			{lit(1), opNot}, {lit(3), lit(5), opMinus}, {lit(8), opNeg, lit(4), opDiv}, {lit(8), opNeg, lit(2), opShra},
		},
		0: {{lit(1), lit(2), opEq}, {lit(1), lit(2), opGe}, {lit(1), opNeg, lit(2), opGt}},
		1: {{lit(1), lit(2), opNe}, {lit(2), lit(2), opLe}, {lit(1), opNeg, lit(2), opLt}, {lit(1), lit(2), opOver}, {lit(1), lit(2), opSwap}},
		2: {{lit(1), lit(2), lit(3), opRot}, {lit(2), lit(3), lit(4), opPick, 2}, {lit(2), lit(3), opDrop, opNop}, {lit(8), lit(3), opMod}},
		6: {
			{lit(6), opNeg, opAbs}, {lit(7), lit(14), opAnd}, {lit(6), lit(2), opOr}, {lit(5), lit(3), opXor}, {lit(2), lit(3), opMul},
			{lit(3), opDup, opPlus}, {lit(3), lit(1), opShl}, {lit(12), lit(1), opShr}, {lit(1), opPlusUconst, 5},
			{lit(6), opSkip, 1, 0, lit(7)}, {lit(6), lit(1), opBra, 1, 0, lit(7)}, {lit(7), lit(0), opBra, 1, 0, lit(6)},
		},
		40:                 {{opReg0 + 1}, {opRegx, 1}},
		39:                 {{opBreg0 + 1, 0x7f}, {opBregx, 1, 0x7f}},
		0xfe:               {{opConst1u, 0xfe}, {opConstu, 0xfe, 1}},
		0x1122:             {{opBreg0 + SP, 6, opDerefSize, 2}},
		0x1122334455667788: {{opBreg0 + SP, 0, opDeref}},
	} {
		for _, e := range expressions {
			if got, outcome := evaluate(amd64, e, &regs, stack); outcome != Caller || int64(got) != want {
				t.Errorf("%x gives %d, %v; want %d", e, int64(got), outcome, want)
			}
		}
	}
	for want, expressions := range map[Outcome][][]byte{
		OutOfStack: {{opBreg0 + SP, 1, opDeref}, {opBreg0 + SP, 0x78, opDeref}},
		Broken: {
			{}, {opPlus}, {opDeref}, {opConst8s, 1}, {opBreg0 + 2, 0, opDeref}, {lit(1), lit(0), opDiv}, {lit(1), lit(0), opMod},
			{opSkip, 0xfd, 0xff}, {lit(1), opSkip, 0xfc, 0xff}, {lit(1), opSkip, 9, 0}, {lit(1), opPick, 1},
			{opBreg0 + SP, 0, opDerefSize, 9}, {lit(1), lit(1), 0xff},
		},
	} {
		for _, e := range expressions {
			if _, outcome := evaluate(amd64, e, &regs, stack); outcome != want {
				t.Errorf("%x gives %v, want %v", e, outcome, want)
			}
		}
	}
}

func TestPointerEncodings(t *testing.T) {
	const minus2 = "\xfe\xff\xff\xff\xff\xff\xff\xff"
	for _, c := range []struct {
		enc  encoding
		data string
		want int64
	}{
		{encWord, minus2, -2}, {encSigned, minus2, -2}, {encUint64, minus2, -2}, {encInt64, minus2, -2},
		{encUint16, minus2[:2], 0xfffe}, {encInt16, minus2[:2], -2}, {encUint32, minus2[:4], 0xfffffffe}, {encInt32, minus2[:4], -2},
		{encULEB, "\xfe\x7f", 0x3ffe}, {encSLEB, "\xfe\x7f", -2},
		{encPCRel | encInt16, minus2[:2], 0x1004}, {encTextRel | encInt16, minus2[:2], -2},
		{encDataRel | encInt16, minus2[:2], 0x1ffe}, {encFuncRel | encInt16, minus2[:2], 0x2ffe},
		{encAligned, "\x00\x00" + minus2, -2},
	} {
		r := reader{wordSize: wordSize, data: []byte(c.data), vaddr: 0x1006}
		if got := r.pointer(c.enc, bases{data: 0x2000, function: 0x3000}); r.bad || r.more() || int64(got) != c.want {
			t.Errorf("encoding %#x gives %#x (bad: %v), want %#x", c.enc, got, r.bad, c.want)
		}
	}
	for _, enc := range []encoding{encOmit, encIndirect, 0x05, 0x60} {
		r := reader{wordSize: wordSize, data: []byte(minus2)}
		if r.pointer(enc, bases{}); !r.bad {
			t.Errorf("encoding %#x was accepted", enc)
		}
	}
}
