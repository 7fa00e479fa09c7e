package resolve

// RegisterMask is the user registers that a Sample needs, numbered as in asm/perf_regs.h: AX to IP, and R8 to R15.
const RegisterMask uint64 = 0x1ff | 0xff<<16
