	.text
	.globl caller
	.type caller, %function
caller:
	bl first
	bl _ZN4shop5totalEv
	ret
	.size caller, . - caller
