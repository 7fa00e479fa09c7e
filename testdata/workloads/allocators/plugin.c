// An allocator under jemalloc's prefix, which leaves by longjmp when it has no memory.
#include <setjmp.h>
#include <stddef.h>

jmp_buf out_of_memory;

void *je_malloc(size_t bytes)
{
	static char *next = (char *)0x10000; // nobody uses its blocks
	if (bytes > 1 << 30)
		longjmp(out_of_memory, 1);
	return (next += bytes) - bytes;
}
