package cfi

import "debug/elf"

// DWARF numbers the registers x0 to x30, sp, and pc.
const (
	FP       = 29
	SP       = 31
	PC       = 32
	RegCount = 33
)

const (
	machine = elf.EM_AARCH64

	calleeSaved     uint64 = 0x7ff << 19 // x19 to x29
	calleeSavedRegs        = 11

	// The bits above hold a return address's authentication code.
	codeAddressMask uint64 = 1<<48 - 1
)
