package resolve

// RegisterMask is the user registers that a Sample needs, numbered as in asm/perf_regs.h: X0 to X29, LR, SP and PC.
const RegisterMask uint64 = 1<<33 - 1
