# Stands in for a bzImage's decompressor, in front of a kernel that is already unpacked.
# The boot loader enters at 1 MiB in 32-bit mode, with the boot parameters in %esi.
# KERNEL is the address the kernel is linked for, and where it starts.
	.set	PML4, 0x200000
	.set	PDPT, PML4 + 0x1000
	.set	PD, PML4 + 0x2000

	.code32
	.globl	_start
_start:	mov	%esi, %ebx

	# Backwards, because the two places overlap.
	mov	$end - 4, %esi
	mov	$KERNEL + (end - kernel) - 4, %edi
	mov	$(end - kernel) / 4, %ecx
	std
	rep movsl
	cld

	# Map the first GiB to itself.
	mov	$PML4, %edi
	mov	$3 * 1024, %ecx
	xor	%eax, %eax
	rep stosl
	movl	$PDPT + 3, PML4
	movl	$PD + 3, PDPT
	mov	$0x83, %eax		# present, writable, 2 MiB
1:	mov	%eax, PD(, %ecx, 8)
	add	$0x200000, %eax
	inc	%ecx
	cmp	$512, %ecx
	jne	1b

	# Enter long mode.
	mov	$0x20, %eax		# CR4.PAE
	mov	%eax, %cr4
	mov	$PML4, %eax
	mov	%eax, %cr3
	mov	$0xc0000080, %ecx	# EFER.LME
	rdmsr
	or	$0x100, %eax
	wrmsr
	lgdt	gdtr
	mov	$0x80000001, %eax	# CR0.PG and CR0.PE
	mov	%eax, %cr0
	mov	%ebx, %esi
	ljmp	$0x10, $KERNEL

	.balign	8
gdt:	.quad	0, 0, 0x00af9a000000ffff, 0x00cf92000000ffff
gdtr:	.word	gdtr - gdt - 1
	.long	gdt

	.balign	4096
kernel:	.incbin	"vmlinux.bin"
	.balign	4
end:
