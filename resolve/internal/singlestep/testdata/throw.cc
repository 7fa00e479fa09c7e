// Exceptions that pass destructors, are caught at several depths, and are thrown again.
#include <cstdlib>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>

#define OWN __attribute__((noinline))

static volatile int sink;

struct Guard {
	OWN ~Guard() { sink = sink + 1; }
};

OWN static void fails(int kind) {
	if (kind == 0) throw kind;
	if (kind == 1) sink = std::map<int, int>{}.at(kind);
}

OWN static void passes(int kind) {
	fails(kind);
	sink = kind;
}

OWN static void guards(int depth, const std::function<void()> &inner) {
	Guard guard;
	try {
		depth ? guards(depth - 1, inner) : inner();
	} catch (int) {
		if (rand() % 2) throw;
	}
}

extern "C" OWN void run() {
	for (std::string text;; text = std::to_string(sink)) {
		try {
			guards(rand() % 2, [] { passes(rand() % 3); });
		} catch (const std::exception &e) {
			sink = e.what()[0];
		} catch (...) {
		}
	}
}

int main(int, char **argv) {
	srand(atoi(argv[1]));
	for (int kind : {0, 1}) { // the first throw binds many symbols
		try { fails(kind); } catch (...) {}
	}
	run();
}
