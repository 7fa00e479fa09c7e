package x86frame

import (
	"bytes"

	"github.com/proffs/proffs/resolve/internal/machinecode"
)

// isRoot knows the code that runs on a new stack, before any call.
func (a *Analyzer) isRoot(q machinecode.Query) bool {
	inside := q.PC
	if !q.Interrupted {
		inside--
	}
	return a.startsProgram(inside) || a.startsThread(inside) || !q.Interrupted && a.endsFiber(q.PC)
}

// startsProgram reports whether an address is in the run of instructions at the entry point. A library's header may
// name an ordinary function there, which shows by its branches or its return.
func (a *Analyzer) startsProgram(address uint64) bool {
	const maxBytes = 256
	if a.entry == 0 || address-a.entry >= maxBytes {
		return false
	}
	var callee uint64
	for pc := a.entry; pc-a.entry < maxBytes; {
		in := a.instruction(pc)
		pc += uint64(in.size)
		if in.op == opCall {
			callee, _ = in.target()
		}
		switch {
		case in.op == opReturn, in.op.branches(), in.op == opPush && pc-uint64(in.size) == a.entry:
			return false
		case in.op.endsBlock(), in.op == opCall && (a.skipPadding(pc) == callee || a.padded(pc) || a.effectOf(in, 0).returning == never):
			return address < pc
		}
	}
	return false
}

// startsThread knows the child's side of clone: "syscall; test eax, eax; jnz parent; xor ebp, ebp", up to parent.
// Clearing the frame pointer is how the ABI marks the outermost frame.
func (a *Analyzer) startsThread(address uint64) bool {
	const maxBytes = 48
	for child := address; address-child < maxBytes; child-- {
		code := a.image.Code(child)
		if !bytes.HasPrefix(code, []byte("\x31\xed")) && !bytes.HasPrefix(code, []byte("\x48\x31\xed")) {
			continue
		}
		for _, test := range [...]string{"\x0f\x05\x85\xc0\x75", "\x0f\x05\x48\x85\xc0\x75"} {
			if distance, ok := bytes.CutPrefix(a.image.Code(child-uint64(len(test))-1), []byte(test)); ok && len(distance) > 0 {
				return int64(address-child) < int64(int8(distance[0])) && a.exitsThread(child, child+uint64(distance[0]))
			}
		}
	}
	return false
}

// exitsThread reports whether the code from start to end runs straight into a system call and a trap.
func (a *Analyzer) exitsThread(start, end uint64) bool {
	for pc := start; pc < end; {
		in := a.instruction(pc)
		if pc += uint64(in.size); in.op.endsBlock() || in.op.branches() {
			return false
		}
		if in.op == opSyscall {
			return pc == end || a.instruction(pc).op == opTrap
		}
	}
	return false
}

// endsFiber knows the return address that Boost.Context and its like plant under a fiber's first function. No call
// comes before it, and the code there only ends the process: it sets an argument, calls, and halts.
func (a *Analyzer) endsFiber(pc uint64) bool {
	const maxInstructions, hlt = 8, 0xf4
	if _, called := a.callBefore(pc); called {
		return false
	}
	if f, named := a.image.Function(pc); named && f.Start == pc || pc == a.entry {
		return false // a pointer to a function
	}
	for range maxInstructions {
		in := a.instruction(pc)
		if pc += uint64(in.size); in.op == opCall {
			return bytes.HasPrefix(a.image.Code(pc), []byte{hlt})
		}
		if in.op.endsBlock() || in.op.branches() {
			break
		}
	}
	return false
}

// signalFrame knows "mov $SYS_rt_sigreturn, %rax; syscall". The 32-bit trampolines are in the vdso, and have tables.
func (a *Analyzer) signalFrame(q machinecode.Query) (layout *Layout, past bool) {
	const syscallSize = 2
	for _, trampoline := range [...]string{"\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", "\xb8\x0f\x00\x00\x00\x0f\x05"} {
		size := uint64(len(trampoline))
		for _, offset := range [...]uint64{0, size - syscallSize, size} {
			if a.word == 8 && (offset == 0 || q.Interrupted) && bytes.HasPrefix(a.image.Code(q.PC-offset), []byte(trampoline)) {
				return signalLayout(), offset == size
			}
		}
	}
	return nil, false
}

// signalLayout reads the kernel's struct sigcontext, in the struct ucontext at the top of the stack.
func signalLayout() *Layout {
	const context = 40
	order := [...]Register{R8, R8 + 1, R8 + 2, R8 + 3, R8 + 4, R8 + 5, R8 + 6, R8 + 7, DI, SI, BP, BX, DX, AX, CX, SP}
	slot := func(i int) Expression { return Expression{SP, []int64{context + 8*int64(i), 0}} }
	l := &Layout{PC: slot(len(order)), Certain: true}
	for i, r := range order {
		l.Registers[r] = slot(i)
	}
	return l
}
