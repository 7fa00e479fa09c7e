// A tight loop over an empty function of a library, which this file is too.
#include "spin.h"

#ifdef LIBRARY
void empty(void) {}
#else
void empty(void);

OWN_FRAME void caller(void) {
	while (cpu_us() < 600000)
		for (int i = 0; i < 100000; i++) empty();
}

int main(void) { caller(); return 0; }
#endif
