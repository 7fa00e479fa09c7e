#include "textflag.h"

TEXT ·emulated(SB), NOSPLIT|NOFRAME, $0-0
	WORD $0x14000001 // a jump to the next instruction, which the assembler would leave out
	RET

TEXT ·stepped(SB), NOSPLIT|NOFRAME, $0-0
	TST R0, R0
	RET

TEXT ·addresses(SB), NOSPLIT|NOFRAME, $0-16
	MOVD $·emulated(SB), R0
	MOVD R0, ofEmulated+0(FP)
	MOVD $·stepped(SB), R0
	MOVD R0, ofStepped+8(FP)
	RET
