#include "include/mix.h"

unsigned long digest(const char *text) {
	struct state s = {3, 4};
	while (*text)
		mix(&s, *text++);
	return s.high;
}
