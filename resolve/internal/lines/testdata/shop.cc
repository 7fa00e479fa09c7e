// Each function marked BOTH is inlined into main and also kept out of line, so it has a symbol.
#include <algorithm>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

#define BOTH __attribute__((always_inline, used))

volatile long sink;

namespace shop {
struct Cart {
	BOTH Cart() { sink = 1; }
	BOTH long total(int n) const { return sink * n + 2; }
	BOTH long operator()(int n) const { return sink * n + 3; }
};
template <class T> BOTH inline T tax(T n) { return sink * n + 4; }
template <class T> BOTH static inline T fee(T n) { return sink * n + 5; }
BOTH static inline long discount(long n) { return sink * n + 6; }
extern "C" BOTH inline long plain(long n) { return sink * n + 7; }
namespace {
template <class T> struct Shelf {
	BOTH long count(long n) { return sink * n + 8; }
};
} // namespace
} // namespace shop

int main(int argc, char **argv) {
	shop::Cart cart;
	sink = cart.total(argc);
	sink = cart(argc);
	sink = shop::tax<unsigned long>(argc);
	sink = shop::fee<unsigned long>(argc);
	sink = shop::discount(argc);
	sink = shop::plain(argc);
	sink = shop::Shelf<short>().count(argc);
	auto weigh = [](int n) BOTH { return sink * n + 9; };
	sink = weigh(argc);

	std::vector<std::string> words(argv, argv + argc);
	std::sort(words.begin(), words.end(), [](auto &a, auto &b) { return a.size() < b.size(); });
	std::map<std::string, int> counts;
	for (auto &word : words)
		counts[word]++;
	std::printf("%zu\n", counts.size());
}
