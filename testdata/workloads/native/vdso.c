#include "spin.h"

OWN_FRAME void caller(void) {
	struct timespec t;
	while (cpu_us() < 400000)
		for (int i = 0; i < 10000; i++) clock_gettime(CLOCK_MONOTONIC, &t);
}

int main(void) { caller(); return 0; }
