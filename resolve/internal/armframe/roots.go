package armframe

import (
	"github.com/proffs/proffs/resolve/internal/machinecode"
)

// startsProgram reports whether an address is in the run of instructions at the entry point. A library's header may
// name an ordinary function there, which does not clear the frame pointer.
func (a *Analyzer) startsProgram(address uint64) bool {
	const maxBytes = 256
	if a.entry == 0 || address-a.entry >= maxBytes {
		return false
	}
	for s := newState(a.entry); s.pc-a.entry < maxBytes; {
		in := a.instruction(s.pc)
		switch {
		case in.op == opReturn, in.op == opBranch:
			return false
		case in.op.endsBlock(), in.op == opCall && !a.comesBack(s.pc, 0):
			return address <= s.pc && s.registers[fp] == initial(zr)
		}
		s.execute(in)
	}
	return false
}

// startsThread knows the child's side of clone: a block just after the system call, which calls a pointer and exits.
func (a *Analyzer) startsThread(address uint64) bool {
	const maxBytes = 12 * instructionSize
	start := address
	for ; !a.instruction(start - instructionSize).op.endsBlock(); start -= instructionSize {
		if address-start > maxBytes {
			return false
		}
	}
	for s := newState(start); s.pc-start < 2*maxBytes; {
		in := a.instruction(s.pc)
		if in.op == opSystemCall {
			return address <= s.pc && s.calls == 1 && endsThread(s) && a.followsSystemCall(start)
		} else if in.op.endsBlock() || in.op == opBranch || in.op == opCall && !in.indirect {
			break
		}
		s.execute(in)
	}
	return false
}

func (a *Analyzer) followsSystemCall(pc uint64) bool {
	const maxInstructions = 8
	for range maxInstructions {
		if pc -= instructionSize; a.instruction(pc).op == opSystemCall {
			return true
		}
	}
	return false
}

// endsFiber knows the return addresses that are planted under a fiber's first function, where no call comes before.
func (a *Analyzer) endsFiber(pc uint64) bool {
	const movX0X19, cbnzX0, cbzX0, movX0Zero = 0xaa1303e0, 0xb5000000, 0xb4000000, 0xd2800000
	if a.instruction(pc).op == opNop {
		pc += instructionSize
	}
	next := pc + instructionSize
	switch a.word(pc) {
	case movX0X19: // glibc's makecontext: it goes on to the linked context, if there is one
		return a.word(next).is(0xff00001f, cbnzX0) || a.word(next).is(0xff00001f, cbzX0)
	case movX0Zero: // Boost.Context: it exits
		return a.instruction(next).op == opCall && !a.comesBack(next, 0)
	}
	return false
}

// signalFrame knows "mov x8, #SYS_rt_sigreturn; svc #0", which is in the vdso and in musl.
func (a *Analyzer) signalFrame(q machinecode.Query) (layout Layout, past bool) {
	const movX8, svc = 0xd2800008 | sysSigreturn<<5, 0xd4000001
	for ran := range uint64(3) {
		if start := q.PC - ran*instructionSize; (ran == 0 || q.Interrupted) && a.word(start) == movX8 && a.word(start+instructionSize) == svc {
			return signalLayout(), ran == 2
		}
	}
	return nil, false
}

// signalLayout reads the kernel's struct rt_sigframe. Its sigcontext has x0 to x30, sp and pc, in DWARF's order.
func signalLayout() Layout {
	const siginfo, ucontextHead, faultAddress = 128, 176, 8
	l := make(Layout, zr+1)
	for r := range l {
		l[r] = initial(sp).plus(siginfo + ucontextHead + faultAddress + 8*int32(r)).loaded().formula()
	}
	return l
}
