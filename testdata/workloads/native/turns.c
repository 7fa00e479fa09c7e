// As ../jit/turns.rb.
#include "spin.h"

OWN_FRAME void spin(long rounds) {
	for (volatile long i = 0; i < rounds; i = i + 1) {}
}

OWN_FRAME void most(long unit) { spin(6 * unit); NO_TAIL_CALL(); }
OWN_FRAME void some(long unit) { spin(3 * unit); NO_TAIL_CALL(); }
OWN_FRAME void least(long unit) { spin(unit); NO_TAIL_CALL(); }

int main(void) {
	if (write(1, "ready\n", 6) != 6) return 1;
	for (;;) {
		long unit = 50000 + random() % 50000;
		most(unit);
		some(unit);
		least(unit);
	}
}
