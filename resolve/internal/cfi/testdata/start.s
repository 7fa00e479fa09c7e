# An outermost frame and a signal frame.
	.text
start:
	.cfi_startproc
	.cfi_undefined rip
	nop
	.cfi_endproc
handler_return:
	.cfi_startproc
	.cfi_signal_frame
	nop
	.cfi_endproc
	.section .note.GNU-stack,"",@progbits
