// Package arch describes each CPU architecture as a value, so that one machine can test the unwinding of all.
package arch

import (
	"debug/elf"
	"runtime"
)

// MaxRegisters is the largest Registers of any architecture.
const MaxRegisters = 33

// Arch is one architecture. It is immutable. Registers go by their DWARF numbers.
type Arch struct {
	Machine  elf.Machine
	Class    elf.Class
	WordSize uint64

	SP, FP, PC  uint8
	LR          uint8  // the link register, where a call leaves its return address; 0 if it pushes that
	Registers   uint8  // how many the unwinder tracks, from 0
	CalleeSaved uint64 // bit n is set if a call preserves register n
	// ExceptionData is the set of registers that carry an exception to its handler.
	ExceptionData uint64
	// CodeAddressMask clears the bits of a return address that are not part of the address.
	CodeAddressMask uint64
	// PerfOrder lists the registers in the order of a sample's PERF_SAMPLE_REGS_USER (asm/perf_regs.h).
	PerfOrder []uint8
}

// AMD64 is x86-64. DWARF numbers rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15, and then the return address.
var AMD64 = &Arch{
	Machine: elf.EM_X86_64, Class: elf.ELFCLASS64, WordSize: 8,
	FP: 6, SP: 7, PC: 16, Registers: 17,
	CalleeSaved:     1<<3 | 1<<6 | 0xf<<12,
	ExceptionData:   1<<0 | 1<<1,
	CodeAddressMask: ^uint64(0),
	PerfOrder:       []uint8{0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15},
}

// I386 is 32-bit x86, which an x86-64 kernel also runs. DWARF numbers eax, ecx, edx, ebx, esp, ebp, esi, edi and eip.
var I386 = &Arch{
	Machine: elf.EM_386, Class: elf.ELFCLASS32, WordSize: 4,
	SP: 4, FP: 5, PC: 8, Registers: 9,
	CalleeSaved:     1<<3 | 7<<5,
	ExceptionData:   1<<0 | 1<<2,
	CodeAddressMask: 1<<32 - 1,
	PerfOrder:       []uint8{0, 3, 1, 2, 6, 7, 5, 4, 8},
}

// ARM64 is AArch64. DWARF and perf both number x0 to x30, sp, and pc.
var ARM64 = &Arch{
	Machine: elf.EM_AARCH64, Class: elf.ELFCLASS64, WordSize: 8,
	FP: 29, LR: 30, SP: 31, PC: 32, Registers: 33,
	CalleeSaved:     0x7ff << 19, // x19 to x29
	ExceptionData:   0xf,
	CodeAddressMask: arm64AddressMask(), // the bits above may hold a signature
	PerfOrder: []uint8{
		0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16,
		17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32,
	},
}

// HasLink reports whether there is a link register.
func (a *Arch) HasLink() bool { return a.LR != 0 }

// All lists the architectures.
var All = []*Arch{AMD64, I386, ARM64}

// Host is the architecture that this program was built for.
var Host = map[string]*Arch{"amd64": AMD64, "arm64": ARM64}[runtime.GOARCH]

// Of returns the architecture of an ELF file, or Host if it is none of All.
func Of(machine elf.Machine, class elf.Class) *Arch {
	for _, a := range All {
		if a.Machine == machine && a.Class == class {
			return a
		}
	}
	return Host
}

// OfSample returns the architecture whose samples have that many registers, or Host if there is none.
func OfSample(registers int) *Arch {
	for _, a := range All {
		if len(a.PerfOrder) == registers {
			return a
		}
	}
	return Host
}
