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

int main(int argc, char **argv) {
	work(argc);
	NO_TAIL_CALL();
}
