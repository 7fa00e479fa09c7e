// Assembly as people write it, with no unwind table or a wrong one. Each routine takes a callback and its argument.
#define ROUTINE(name) .globl name; .type name, @function; .p2align 4; name:
#define END(name) .size name, . - name
#define LOOP mov $3, %ecx; 9: dec %ecx; jnz 9b

#ifdef __aarch64__
#undef LOOP
#define LOOP mov w9, 3; 9: subs w9, w9, 1; b.ne 9b
#define CALLBACK mov x2, x0; mov w0, w1; blr x2

ROUTINE(pushes)
	str x30, [sp, -16]!
	stp d8, d9, [sp, -16]!
	str x19, [sp, -16]!
	mov x19, 0
	LOOP
	CALLBACK
	ldr x19, [sp], 16
	ldp d8, d9, [sp], 16
	ldr x30, [sp], 16
	ret
END(pushes)

ROUTINE(keeps_no_frame)
	LOOP
	mov x16, x0
	mov w0, w1
	br x16
END(keeps_no_frame)

// It uses the link register too as a scratch register.
ROUTINE(borrows_fp)
	sub sp, sp, 48
	stp x29, x30, [sp, 16]
	mov x29, 0
	mov x30, x0
	LOOP
	CALLBACK
	ldp x29, x30, [sp, 16]
	add sp, sp, 48
	ret
END(borrows_fp)

ROUTINE(saves_sp_in_frame)
	stp x19, x30, [sp, -16]!
	mov x19, sp
	sub x9, sp, 100
	and sp, x9, -64
	LOOP
	CALLBACK
	mov sp, x19
	ldp x19, x30, [sp], 16
	ret
END(saves_sp_in_frame)

// Its table misses its frame.
ROUTINE(has_wrong_table)
	.cfi_startproc
	stp xzr, x30, [sp, -16]!
	.cfi_def_cfa_offset 32
	.cfi_offset x30, -32
	LOOP
	CALLBACK
	ldp xzr, x30, [sp], 16
	ret
	.cfi_endproc
END(has_wrong_table)

	nop
ROUTINE(returns_from_signal)
	mov x8, 139
	svc 0
END(returns_from_signal)

#elif defined __x86_64__
#define CALLBACK mov %rdi, %rax; mov %esi, %edi; call *%rax

ROUTINE(pushes)
	push %rbx
	xor %ebx, %ebx
	LOOP
	CALLBACK
	pop %rbx
	ret
END(pushes)

ROUTINE(keeps_no_frame)
	LOOP
	mov %rdi, %rax
	mov %esi, %edi
	jmp *%rax
END(keeps_no_frame)

ROUTINE(borrows_fp)
	sub $24, %rsp
	mov %rbp, 8(%rsp)
	mov %r12, (%rsp)
	xor %ebp, %ebp
	mov %rdi, %r12
	LOOP
	CALLBACK
	mov (%rsp), %r12
	mov 8(%rsp), %rbp
	lea 24(%rsp), %rsp
	ret
END(borrows_fp)

ROUTINE(saves_sp_in_frame)
	mov %rsp, %rax
	push %rbp
	push %r15
	sub $100, %rsp
	and $-64, %rsp
	mov %rax, 24(%rsp)
	mov %rdi, %rbp
	LOOP
	CALLBACK
	mov 24(%rsp), %rsi
	mov -8(%rsi), %rbp
	mov -16(%rsi), %r15
	lea (%rsi), %rsp
	rep ret
END(saves_sp_in_frame)

// Its table misses the pushes, and so takes a zero, a number or a pointer to a function for the return address.
ROUTINE(has_wrong_table)
	.cfi_startproc
	push $0
	LOOP
	push %rsi
	LOOP
	push %rdi
	LOOP
	CALLBACK
	add $24, %rsp
	ret
	.cfi_endproc
END(has_wrong_table)

#else
#define CALLBACK(pushed) push pushed+8(%esp); call *pushed+8(%esp); add $4, %esp

ROUTINE(pushes)
	push %ebx
	push %esi
	xor %ebx, %ebx
	LOOP
	CALLBACK(8)
	pop %esi
	pop %ebx
	ret
END(pushes)

ROUTINE(keeps_no_frame)
	LOOP
	ret
END(keeps_no_frame)

ROUTINE(borrows_fp)
	sub $8, %esp
	mov %ebp, 4(%esp)
	xor %ebp, %ebp
	LOOP
	CALLBACK(8)
	mov 4(%esp), %ebp
	lea 8(%esp), %esp
	ret
END(borrows_fp)

ROUTINE(saves_sp_in_frame)
	mov %esp, %eax
	sub $100, %esp
	and $-64, %esp
	mov %eax, 24(%esp)
	mov 8(%eax), %ecx
	mov %ecx, (%esp)
	LOOP
	call *4(%eax)
	mov 24(%esp), %esp
	ret
END(saves_sp_in_frame)

ROUTINE(has_wrong_table)
	.cfi_startproc
	push $0
	LOOP
	push 8(%esp)
	LOOP
	CALLBACK(8)
	add $8, %esp
	ret
	.cfi_endproc
END(has_wrong_table)
#endif

	.section .note.GNU-stack, "", @progbits
