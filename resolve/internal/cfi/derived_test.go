package cfi

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/proffs/proffs/resolve/internal/arch"
)

// A derived rule must give what its formulas say, whichever form it is compiled to.
func TestDerivedRulesFollowTheirFormulas(t *testing.T) {
	const base, words = 0x10000, 256
	a, random := arch.AMD64, rand.New(rand.NewPCG(1, 1))
	middle := func() uint64 { return base + 8*uint64(96+random.IntN(64)) }
	stack := Stack{Base: base}
	for range words {
		stack.Bytes = binary.LittleEndian.AppendUint64(stack.Bytes, middle())
	}
	formula := func(loads int) Formula {
		f := Formula{Reg: []uint8{a.SP, a.FP}[random.IntN(2)]}
		for range loads + 1 {
			f.Offsets = append(f.Offsets, 8*int64(random.IntN(2)*(random.IntN(40)-20)))
		}
		return f
	}
	checked := 0
	for range 5000 {
		var regs Regs
		regs.Set(a.SP, base+8*40)
		regs.Set(a.FP, middle())
		caller := make([]Formula, a.Registers)
		caller[a.SP], caller[a.PC], caller[a.FP] = formula(random.IntN(2)), formula(1+random.IntN(2)), formula(random.IntN(3))
		got := regs
		if Derive(a, caller, false).Step(&got, stack) != Caller {
			continue // it leads down the stack
		}
		checked++
		for reg, f := range caller {
			if len(f.Offsets) == 0 {
				if got.Has(uint8(reg)) {
					t.Fatalf("register %d has no formula, but a value", reg)
				}
				continue
			}
			want := regs.Value[f.Reg] + uint64(f.Offsets[0])
			for _, offset := range f.Offsets[1:] {
				word, _ := stack.Word(a, want)
				want = word + uint64(offset)
			}
			if !got.Has(uint8(reg)) || got.Value[reg] != want {
				t.Fatalf("%v: register %d is %#x, want %#x", caller, reg, got.Value[reg], want)
			}
		}
	}
	if checked < 3000 {
		t.Errorf("only %d rules stepped", checked)
	}
}
