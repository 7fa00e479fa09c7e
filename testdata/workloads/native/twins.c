// hot and cold have the same code, and only hot runs. Each inlines a function of its own.
#include "spin.h"

#ifndef LINKAGE
#define LINKAGE
#endif
#define INLINED static inline __attribute__((always_inline))

INLINED void cold_turn(void) { for (volatile int i = 0; i < 500000; i = i + 1) {} }
INLINED void hot_turn(void) { for (volatile int i = 0; i < 500000; i = i + 1) {} }

__attribute__((noinline)) LINKAGE void cold(void) { cold_turn(); }
__attribute__((noinline)) LINKAGE void hot(void) { hot_turn(); }

__attribute__((noinline)) void work(int which) {
	for (int64_t end = cpu_us() + 150000; cpu_us() < end;) {
		if (which > 1) cold(), puts("cold");
		else hot();
	}
}

#if defined NEEDS_TABLE && defined __x86_64__
// Its instructions do not tell the size of its frame, so only a table or a frame pointer leads to its caller.
long frame_bytes = 16;
__attribute__((noinline)) void needs_table(int which) {
	__asm__ volatile("sub frame_bytes(%%rip), %%rsp; .cfi_adjust_cfa_offset 16" ::: "memory");
	work(which);
	__asm__ volatile("add frame_bytes(%%rip), %%rsp; .cfi_adjust_cfa_offset -16" ::: "memory");
}
#define work needs_table
#endif

int main(int argc, char **argv) {
	work(argc);
	NO_TAIL_CALL();
}
