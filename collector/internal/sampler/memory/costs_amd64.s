#include "textflag.h"

TEXT ·emulated(SB), NOSPLIT|NOFRAME, $0-0
	WORD $0x00eb // a jump to the next instruction, which the assembler would leave out
	RET

TEXT ·stepped(SB), NOSPLIT|NOFRAME, $0-0
	TESTQ AX, AX
	RET

TEXT ·addresses(SB), NOSPLIT|NOFRAME, $0-16
	LEAQ ·emulated(SB), AX
	MOVQ AX, ofEmulated+0(FP)
	LEAQ ·stepped(SB), AX
	MOVQ AX, ofStepped+8(FP)
	RET
