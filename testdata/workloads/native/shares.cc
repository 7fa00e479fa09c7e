// The shares of shares.c, under C++ names.
#include "spin.h"

namespace shop {
template <typename T> struct Cart {
	OWN_FRAME void heavy(T, const char *) const { SPIN(250); }
};
struct Price {
	OWN_FRAME virtual void operator()() { SPIN(150); }
};
OWN_FRAME void middle(Price &price) { SPIN(100); price(); NO_TAIL_CALL(); }
}

int main() {
	shop::Price price;
	for (int i = 0; i < 3; i++) {
		shop::Cart<int>().heavy(i, "");
		shop::middle(price);
	}
}
