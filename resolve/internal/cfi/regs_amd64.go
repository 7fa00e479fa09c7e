package cfi

import "debug/elf"

// DWARF numbers the registers rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to
// r15, and then the return address.
const (
	FP       = 6
	SP       = 7
	PC       = 16
	RegCount = 17
)

const (
	machine = elf.EM_X86_64

	calleeSaved     uint64 = 1<<3 | 1<<FP | 0xf<<12
	calleeSavedRegs        = 6

	codeAddressMask = ^uint64(0)
)
