// Spins in a function called NAME, for MS milliseconds. With an argument, it first waits to be told.
// Built as a library, its entry is work.
#include "spin.h"

#ifndef MS
#define MS 300
#endif

OWN_FRAME void NAME(void) { SPIN(MS); }
OWN_FRAME void work(void) { NAME(); NO_TAIL_CALL(); }

int main(int argc, char **argv) {
	if (argc > 1) await_go();
	work();
	return 0;
}
