# A vdso whose exported functions only jump to their stripped bodies.
	.macro export name, code:vararg
	.globl \name
	.type \name, @function
\name:	\code
	.size \name, . - \name
	.endm
	.macro body name
\name:	.cfi_startproc
	.skip 15, 0x90
	ret
	.cfi_endproc
	.endm
	.macro wrapper
	endbr64
	mov %rdi, %rsi
	jmp own
	.endm
	.macro sometimes
	test %edi, %edi
	jz exit
	jmp conditional
	.endm

	.text
	body own
	body shared
	body conditional
	body exit
	export __vdso_clock_gettime, wrapper
	.weak clock_gettime
	.set clock_gettime, __vdso_clock_gettime
	export __vdso_time, jmp shared
	export __vdso_getcpu, jmp shared
	export __vdso_clock_getres, sometimes
