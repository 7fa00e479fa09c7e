package resolve

import "github.com/proffs/proffs/resolve/internal/cfi"

// RegisterMask is the user registers that a Sample needs. On arm64 there are none: stacks are the kernel's walk of
// frame pointers.
const RegisterMask uint64 = 0

func dwarfRegisters([]uint64) cfi.Regs { return cfi.Regs{} }
