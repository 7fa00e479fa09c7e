// paths COUNT DEPTH MS spins for MS of CPU time at the ends of COUNT call paths of DEPTH frames, which share almost none.
#include "spin.h"

typedef void step(uint64_t choices, int depth);
static step *const steps[4];

#define STEP(name)                                                                   \
	OWN_FRAME void name(uint64_t choices, int depth) {                           \
		choices = choices * 6364136223846793005u + 1442695040888963407u;     \
		if (depth > 1) steps[choices >> 62](choices, depth - 1);             \
		else for (volatile int i = 0; i < 200000; i = i + 1) {}              \
		NO_TAIL_CALL();                                                      \
	}

STEP(north)
STEP(east)
STEP(south)
STEP(west)
static step *const steps[4] = {north, east, south, west};

int main(int argc, char **argv) {
	if (argc != 4) return 2;
	for (int64_t end = cpu_us() + atoll(argv[3]) * 1000; cpu_us() < end;) north(rand() % atoi(argv[1]), atoi(argv[2]));
	return 0;
}
