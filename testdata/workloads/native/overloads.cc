// Two functions of one name take 80% and 20%. With "sort", the time is in the standard libraries instead.
#include <algorithm>
#include <cstring>
#include <vector>
#include "spin.h"

static OWN_FRAME void f(int) { SPIN(400); }
static OWN_FRAME void f(double) { SPIN(100); }
static OWN_FRAME void both() { f(1); f(1.0); NO_TAIL_CALL(); }

namespace shop {
OWN_FRAME void rank(std::vector<unsigned> &prices) {
	for (int64_t end = cpu_us() + 150000; cpu_us() < end;) {
		for (unsigned &price : prices) price = price * 1664525 + 1013904223;
		std::sort(prices.begin(), prices.end());
	}
}
OWN_FRAME void clear(std::vector<unsigned> &prices) {
	for (int64_t end = cpu_us() + 150000; cpu_us() < end;) memset(prices.data(), 1, prices.size() * sizeof(unsigned));
}
}

int main(int argc, char **) {
	if (argc == 1) both();
	else {
		std::vector<unsigned> prices(20000, 1);
		shop::rank(prices);
		shop::clear(prices);
	}
	return 0;
}
