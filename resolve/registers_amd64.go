package resolve

import "github.com/proffs/proffs/resolve/internal/cfi"

// RegisterMask is the user registers that a Sample needs, numbered as in asm/perf_regs.h: AX to IP, and R8 to R15.
const RegisterMask uint64 = 0x1ff | 0xff<<16

func dwarfRegisters(sampled []uint64) cfi.Regs {
	numbers := [...]uint8{0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15}
	var regs cfi.Regs
	for i, value := range sampled {
		regs.Value[numbers[i]] = value
		regs.Known |= 1 << numbers[i]
	}
	return regs
}
