// Stacks that are hard to unwind. The argument chooses one.
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include "spin.h"

OWN_FRAME void leaf(void) { SPIN(300); }

OWN_FRAME int compare(const void *a, const void *b) { leaf(); return a != b; }
OWN_FRAME void sorts(void) { int two[2] = {0}; qsort(two, 2, sizeof two[0], compare); NO_TAIL_CALL(); }

OWN_FRAME void handler(int signal) { leaf(); NO_TAIL_CALL(); }
OWN_FRAME void raises(void) { signal(SIGUSR1, handler); raise(SIGUSR1); NO_TAIL_CALL(); }

OWN_FRAME void reads(void) {
	static char buffer[8 << 20];
	int zero = open("/dev/zero", O_RDONLY);
	while (cpu_us() < 300000 && read(zero, buffer, sizeof buffer) > 0) {}
}

// With no locals and no calls, it gets no frame even where frame pointers are kept.
OWN_FRAME void frameless(int turns) { while (turns--) NO_TAIL_CALL(); }
OWN_FRAME void calls_frameless(void) { while (cpu_us() < 300000) frameless(1000000); }

// Forty frames of 2 KiB are more than any copy of the stack holds.
OWN_FRAME void recurses(int depth) {
	volatile char frame[2048];
	frame[0] = depth;
	if (depth > 1) recurses(depth - 1); else leaf();
	frame[1] = frame[0];
}

int main(int argc, char **argv) {
	if (strcmp(argv[1], "libc") == 0) sorts();
	if (strcmp(argv[1], "signal") == 0) raises();
	if (strcmp(argv[1], "kernel") == 0) reads();
	if (strcmp(argv[1], "frameless") == 0) calls_frameless();
	if (strcmp(argv[1], "deep") == 0) recurses(40);
	if (strcmp(argv[1], "shallow") == 0) recurses(3);
	return 0;
}
