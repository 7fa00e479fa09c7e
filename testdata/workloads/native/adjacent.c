// Only the middle one of several small neighbours runs.
#include "spin.h"

OWN_FRAME void before(void) { for (volatile int i = 0; i < 100001; i++) {} }
OWN_FRAME void spins(void) { for (volatile int i = 0; i < 100000; i++) {} }
OWN_FRAME void after(void) { for (volatile int i = 0; i < 100002; i++) {} }

int main(void) {
	while (cpu_us() < 300000) spins();
	return 0;
}
