#include <map>
#include <string>
#include <vector>

namespace shop {
struct Cart {
	std::vector<int> prices;
	std::map<std::string, int> counts;
	std::string label() const { return "cart"; }
	template <class T> T total(T start) { return [&] { return start + prices.size(); }(); }
};
}

int main(int argc, char **argv) {
	shop::Cart *cart = new shop::Cart;
	cart->prices.push_back(argc);
	cart->counts[cart->label()]++;
	return cart->total(0L);
}
