#include "textflag.h"

TEXT ·stripSignature(SB), NOSPLIT|NOFRAME, $0-16
	MOVD LR, R1
	MOVD address+0(FP), LR
	HINT $7 // xpaclri
	MOVD LR, R0
	MOVD R1, LR
	MOVD R0, ret+8(FP)
	RET
