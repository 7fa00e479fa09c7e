// A class for a type unit, with methods that are inlined.
namespace shop {
struct Cart {
	volatile long sum;
	void add(long price) { sum = sum * 3 + price; }
	template <class T> void fill(T n) { while (n--) add(n); }
};
} // namespace shop

int main(int argc, char **) {
	shop::Cart cart{};
	cart.fill(argc);
	return cart.sum;
}
