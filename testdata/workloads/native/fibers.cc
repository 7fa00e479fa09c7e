// Two Boost.Context fibers that do little but switch.
#include <boost/context/fiber.hpp>
#include "spin.h"

using boost::context::fiber;

OWN_FRAME fiber yields(fiber &&to) { return std::move(to).resume(); }

OWN_FRAME fiber fiber_main(fiber &&caller) {
	while (cpu_us() < 300000) for (int i = 0; i < 50000; i++) caller = yields(std::move(caller));
	return std::move(caller);
}

OWN_FRAME void schedules() {
	for (fiber a{fiber_main}, b{fiber_main}; a && b;) a = yields(std::move(a)), b = yields(std::move(b));
}

int main() {
	schedules();
	NO_TAIL_CALL();
}
