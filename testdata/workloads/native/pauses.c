// pauses MILLISECONDS reads the clock for that long, and prints the percentage of the time that went to short pauses.
// Those are interrupts. A longer one is another task, or the hypervisor.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static long long nanoseconds(void) {
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int main(int argc, char **argv) {
	enum { SHORTEST = 1000, LONGEST = 150000 };
	long long duration = atoll(argv[1]) * 1000000, paused = 0;
	for (long long last = nanoseconds(), end = last + duration, now; last < end; last = now) {
		now = nanoseconds();
		if (now - last >= SHORTEST && now - last <= LONGEST) paused += now - last;
	}
	printf("%f\n", 100.0 * paused / duration);
}
