// A fixed amount of work, a dozen frames deep: the argument is how many million turns. It prints the CPU time taken.
#include "spin.h"

OWN_FRAME void turn(int depth) {
	if (depth > 0) turn(depth - 1); else for (volatile int i = 0; i < 1000000; i++) {}
	NO_TAIL_CALL();
}

int main(int argc, char **argv) {
	int64_t start = cpu_us();
	for (long n = atol(argv[1]); n > 0; n--) turn(12);
	printf("%ld\n", (long)(cpu_us() - start));
	return 0;
}
