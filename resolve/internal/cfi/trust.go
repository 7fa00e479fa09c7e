package cfi

// Trust says where a record can be believed. Some of arm64's are wrong in ways
// that lead to a plausible stack, and so would never be doubted.
type Trust uint8

const (
	Everywhere Trust = iota
	// OnlyAtCalls is for a record that builds a frame and never takes it down.
	// LLVM before 15 writes all so: they are wrong in prologues and epilogues.
	OnlyAtCalls
	// Nowhere is for one that has the return address outside the frame, as that
	// of glibc's _dl_runtime_resolve does. It has missed what the PLT pushed. So is
	// one whose CFA is the first argument: those of longjmp and setcontext give
	// the context that they go to, with the wrong stack pointer.
	Nowhere
)

// Trust judges the record for an address.
func (t *Table) Trust(vaddr uint64) Trust {
	for i := range t.sections {
		if !t.sections[i].arch.HasLink() {
			break
		}
		if c, f, ok := t.sections[i].find(vaddr); ok {
			var in interpreter
			in.runTo(&c, &f, f.start+f.size)
			in.judgeRow()
			return in.trust
		}
	}
	return Everywhere
}

// judgeRow is called as each row ends.
func (in *interpreter) judgeRow() {
	a := in.cie.arch
	bySP := !in.cfa.byExpression && in.cfa.reg == uint64(a.SP)
	switch link := &in.columns[a.LR]; {
	case in.trust == Nowhere:
	case bySP && link.kind == atOffset && link.number >= 0 && !in.cie.signal,
		!in.cfa.byExpression && in.cfa.reg == 0:
		in.trust = Nowhere
	case bySP && in.cfa.offset == 0:
		in.trust = Everywhere
	case !in.built:
		in.trust, in.built = OnlyAtCalls, true
	}
}
