// Fibers that start, switch, run a function on top of another, and end.
#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <cstdlib>

#define OWN __attribute__((noinline))
using boost::context::fiber;

static volatile int sink;

OWN static void works() { sink = rand(); }

OWN static fiber yields(fiber &&to) {
	works();
	fiber back = std::move(to).resume();
	works();
	return back;
}

OWN static fiber starts() {
	return {std::allocator_arg, boost::context::protected_fixedsize_stack(), [](fiber &&caller) {
		for (int i = rand() % 4; i > 0; i--) caller = yields(std::move(caller));
		return std::move(caller);
	}};
}

extern "C" OWN void run() {
	for (fiber two[2];;) {
		fiber &next = two[rand() % 2];
		next = yields(next ? std::move(next) : starts());
	}
}

int main(int, char **argv) {
	srand(atoi(argv[1]));
	for (fiber first = starts(); first;) first = std::move(first).resume(); // binds the symbols
	run();
}
