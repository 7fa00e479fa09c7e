# The call frame instructions that compilers seldom emit.
	.text
	.globl _start
_start:
	.cfi_startproc
	.cfi_undefined rip
	nop
	.cfi_endproc
rare:
	.cfi_startproc
	nop
	.cfi_escape 0x12, 6, 0x7c	# def_cfa_sf
	.cfi_escape 0x05, 3, 3		# offset_extended
	.cfi_escape 0x11, 12, 0x7f	# offset_extended_sf
	.cfi_escape 0x2f, 13, 2		# negative_offset_extended
	.skip 100
	.cfi_escape 0x13, 0x7a		# def_cfa_offset_sf
	.cfi_escape 0x14, 14, 4		# val_offset
	.cfi_escape 0x15, 15, 0x7e	# val_offset_sf
	.cfi_escape 0x2e, 0x80, 1	# args_size
	.cfi_remember_state
	.skip 1000
	.cfi_escape 0x06, 3		# restore_extended
	.cfi_same_value r12
	.cfi_register r13, rax
	.cfi_def_cfa rsp, 64
	.cfi_remember_state
	.skip 70000
	.cfi_escape 0x16, 3, 1, 0x31	# val_expression
	.cfi_undefined r14
	.cfi_offset xmm6, -48
	nop
	.cfi_restore_state
	nop
	.cfi_restore_state
	nop
	.cfi_endproc
