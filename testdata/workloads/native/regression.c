// parse takes a quarter of the CPU time, and six other functions share the rest. Built with -DPARSE_PERCENT=120, parse
// is a fifth slower: its share rises by 3.6 points, and each of the others falls by only 0.6.
#include "spin.h"

#ifndef PARSE_PERCENT
#define PARSE_PERCENT 100
#endif

#define STAGE(name, ms) \
	OWN_FRAME static void name(void) { SPIN(ms); }

STAGE(parse, PARSE_PERCENT)
STAGE(check, 50)
STAGE(plan, 50)
STAGE(fetch, 50)
STAGE(join, 50)
STAGE(sort, 50)
STAGE(render, 50)

int main(void) {
	for (int round = 0; round < 4; round++) {
		parse();
		check();
		plan();
		fetch();
		join();
		sort();
		render();
	}
	return 0;
}
