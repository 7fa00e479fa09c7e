// Runs each kind of frame once, between two breakpoints, for a test that
// single-steps it.
#include <alloca.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

volatile long sink;

__attribute__((noipa)) void use(void *p) { sink += (long)p; }

// An over-aligned local with alloca makes GCC realign the stack through a
// second register, which only expressions can describe.
__attribute__((noipa)) long realigned(int n, int b, int c, int d, int e, int f, int onstack) {
	char aligned[64] __attribute__((aligned(64)));
	long kept = sink;
	use(aligned);
	use(alloca(n));
	sink += onstack;
	return kept + b + c + d + e + f;
}

int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

void handler(int sig) { sink += realigned(sig, 2, 3, 4, 5, 6, 7); }

int main(int argc, char **argv) {
	int numbers[] = {5, 3, 4, 1, 2};
	char text[32];
	struct timespec now;
	signal(SIGUSR1, handler);

	__asm__ volatile("int3");
	sink += realigned(argc, 2, 3, 4, 5, 6, 7);
	qsort(numbers, 5, sizeof *numbers, compare);
	snprintf(text, sizeof text, "%d %s", numbers[0], "x");
	use(text);
	clock_gettime(CLOCK_MONOTONIC, &now);
	raise(SIGUSR1);
	__asm__ volatile("int3");
	return 0;
}
