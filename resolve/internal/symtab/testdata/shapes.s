# Symbols of odd shapes, at known offsets from base.
	.macro function name, size
	.globl \name
	.type \name, @function
	.size \name, \size
\name:
	.endm

	.text
	function base, 16
	.skip 32		# 16 bytes of its own, then 16 of nobody's
	function outer, 64	# +32
	.skip 16
	function inner, 16	# +48
	.skip 24
loop:				# +72, a label inside outer
	.skip 16
	function straddler, 24	# +88, starts inside outer and ends after it
	.skip 40
	function unsized, 0	# +128, ends at the next symbol
	.skip 16
label:				# +144, ends at the data
	.skip 16
	.type jump_table, @object
	.size jump_table, 16
jump_table:			# +160
	.skip 16
	function framed, 0	# +176, ends with its FDE
	.cfi_startproc
	.skip 8
	.cfi_endproc
	.skip 8
	function frameless, 0	# +192, ends at a function that has an FDE but no symbol
	.skip 16
	.cfi_startproc		# +208
	.skip 16
	.cfi_endproc
	function last, 0	# +224, ends with the section
	.skip 16
