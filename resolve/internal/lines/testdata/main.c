#include <stdio.h>
#include <stdlib.h>
#include "include/mix.h"

volatile unsigned long sink;

#define TEN(x) x x x x x x x x x x

#ifdef DISCARD
// The linker drops this, leaving debug information that reaches from 0 to beyond the real code.
void discarded(struct state *s) {
	TEN(TEN(TEN(sink = mix(s, sink);)))
}
#endif

int main(int argc, char **argv) {
	struct state s = {1, 2};
	for (int i = 0; i < argc; i++) {
		if (mix(&s, digest(argv[i])) == 0)
			abort();
	}
	printf("%lu\n", s.high);
	return 0;
}
