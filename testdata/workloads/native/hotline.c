// Spends three quarters of the milliseconds given on one line of mix, and a quarter on one line of stir. Both are
// inlined into crunch, and mix through blend. With a second argument, it waits for a line before and after.
#include "spin.h"

#define INLINED static inline __attribute__((always_inline))

volatile uint64_t sink;

INLINED uint64_t mix(uint64_t x) {
	for (int i = 0; i < 300000; i++) x = x * 6364136223846793005u + (x >> 17); // hottest
	return x;
}

INLINED uint64_t blend(uint64_t x) {
	return mix(x | 1); // calls mix
}

INLINED uint64_t stir(uint64_t x) {
	for (int i = 0; i < 100000; i++) x = x * 6364136223846793005u + (x >> 17); // second
	return x;
}

OWN_FRAME static void crunch(void) {
	sink = blend(sink); // calls blend
	sink = stir(sink);  // calls stir
}

int main(int argc, char **argv) {
	if (argc > 2) await_go();
	for (int64_t end = cpu_us() + 1000 * atol(argv[1]); cpu_us() < end;)
		crunch(); // calls crunch
	if (argc > 2) {
		if (write(1, "done\n", 5) != 5) return 1;
		await_go();
	}
	return 0;
}
