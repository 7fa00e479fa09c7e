package cfi

import (
	"slices"

	"github.com/proffs/proffs/resolve/internal/arch"
)

// A Formula is Reg plus Offsets[0]. For each further offset, the word at that
// address is loaded and the offset is added. With no offsets it has no value.
type Formula struct {
	Reg     uint8
	Offsets []int64
}

// Derive makes a rule that is in no table. caller has a formula for each
// register, by its number; those of SP and PC must have a value.
func Derive(a *arch.Arch, caller []Formula, signal bool) *Rule {
	var r row
	cfa := caller[a.SP]
	if len(cfa.Offsets) == 1 {
		r.cfa = frameAddress{reg: uint64(cfa.Reg), offset: cfa.Offsets[0]}
	} else {
		r.cfa = frameAddress{byExpression: true, expression: cfa.expression()}
	}
	for reg := range a.Registers {
		if reg != a.SP {
			r.columns[reg] = caller[reg].column(reg, cfa)
		}
	}
	rule := r.compile(&cie{arch: a, returnColumn: a.PC, signal: signal})
	rule.assumed = true
	if rule.general != nil {
		rule.general.realigned = false
	}
	return rule
}

func (f Formula) column(reg uint8, cfa Formula) column {
	last := len(f.Offsets) - 1
	switch {
	case last < 0:
		return column{kind: undefined}
	case last == 0 && f.Reg == reg && f.Offsets[0] == 0:
		return column{kind: sameValue}
	case last == 0 || f.Offsets[last] != 0:
		return column{kind: isExpression, expression: f.expression()}
	case f.Reg == cfa.Reg && len(cfa.Offsets) == last && slices.Equal(f.Offsets[:last-1], cfa.Offsets[:last-1]):
		return column{kind: atOffset, number: f.Offsets[last-1] - cfa.Offsets[last-1]}
	}
	return column{kind: atExpression, expression: Formula{f.Reg, f.Offsets[:last]}.expression()}
}

func (f Formula) expression() []byte {
	code := appendSLEB([]byte{opBreg0 + f.Reg}, f.Offsets[0])
	for _, offset := range f.Offsets[1:] {
		code = append(appendSLEB(append(code, opDeref, opConsts), offset), opPlus)
	}
	return code
}

func appendSLEB(to []byte, n int64) []byte {
	for ; n < -64 || n >= 64; n >>= 7 {
		to = append(to, byte(n)|0x80)
	}
	return append(to, byte(n)&0x7f)
}

// WithCFA is Step for a frame whose CFA is known by other means.
func (r *Rule) WithCFA(cfa uint64, regs *Regs, stack Stack) Outcome {
	if r.general == nil {
		return Broken
	}
	g := *r.general
	g.cfa = frameAddress{reg: uint64(r.arch.SP), offset: int64(cfa - regs.Value[r.arch.SP])}
	return g.step(r.arch, regs, stack, r.signal)
}

// EndsChain reports whether the caller's frame pointer and return address are
// both zero, which is how arm64's ABI marks the outermost frame.
func (r *Rule) EndsChain(regs Regs, stack Stack) bool {
	fp := r.arch.FP
	if !r.arch.HasLink() {
		return false
	} else if r.general != nil { // it has yet to save them
		return r.Step(&regs, stack) == Outermost && regs.Has(fp) && regs.Value[fp] == 0
	}
	known := *r
	known.assumed = false
	savedFP, ok := regs.Value[fp], regs.Has(fp)
	for _, s := range r.slots[:r.slotCount] {
		if s.reg == fp {
			savedFP, ok = stack.word64(regs.Value[r.cfaReg] + uint64(r.cfaOffset) + uint64(s.offset))
		}
	}
	return known.Step(&regs, stack) == Outermost && ok && savedFP == 0
}

// CFAInRedZone reports whether the CFA is a word from under the stack pointer,
// plus addend. A sample's copy starts at the stack pointer, and lacks that word.
func (r *Rule) CFAInRedZone() (addend uint64, ok bool) {
	if r.general == nil || !r.general.cfa.byExpression {
		return 0, false
	}
	e := reader{data: r.general.cfa.expression}
	if e.byte() != opBreg0+r.arch.SP || e.sleb() >= 0 || e.byte() != opDeref || e.byte() != opPlusUconst {
		return 0, false
	}
	return e.uleb(), !e.bad && !e.more()
}

// Outermost reports whether the table says that the frame has no caller.
func (r *Rule) Outermost() bool { return r.general != nil && r.general.returnPC.kind == undefined }

// Raises reports whether the function is the C++ runtime's unwinder, which alone
// saves the two registers that carry an exception to its handler. It overwrites
// the registers that it has saved with those of the handler's frame.
func (r *Rule) Raises() bool {
	saved := r.saved
	if r.general != nil && !r.signal {
		for _, c := range r.general.columns {
			if c.kind == atOffset {
				saved |= 1 << c.reg
			}
		}
	}
	return r.arch.ExceptionData != 0 && saved&^r.arch.CalleeSaved == r.arch.ExceptionData
}

// Arch returns the architecture whose registers the rule reads.
func (r *Rule) Arch() *arch.Arch { return r.arch }

// Bytes returns the memory that the rule holds.
func (r *Rule) Bytes() int { return r.bytes() }
