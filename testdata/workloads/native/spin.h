// SPIN burns CPU time in the function that uses it, so that a noisy machine cannot change the shares.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noinline, noipa))

static inline int64_t cpu_us(void) {
	struct timespec t;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
	return t.tv_sec * 1000000 + t.tv_nsec / 1000;
}

#define SPIN(ms) \
	for (int64_t end_ = cpu_us() + (int64_t)(ms) * 1000; cpu_us() < end_;) \
		for (volatile int i_ = 0; i_ < 500000; i_ = i_ + 1) {}

// Keeps a call from becoming a jump, which would take its caller off the stack.
#define NO_TAIL_CALL() __asm__ volatile("")

// Says that the program is set up, and waits for a line or the end of its input.
static inline void await_go(void) {
	char c;
	if (write(1, "ready\n", 6) != 6) exit(1);
	while (read(0, &c, 1) == 1 && c != '\n') {}
}
