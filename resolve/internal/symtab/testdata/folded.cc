// Methods with identical code, and a constructor whose two variants are aliases.
#define BODY(n) { volatile long sum = n; while (turns--) sum += turns; return sum; }

long weigh(long turns) BODY(2)
long weigh(long long turns) BODY(2)

struct Cart {
	Cart(long);
	virtual long total(long turns);
	virtual long count(long turns);
	long items;
};
long Cart::total(long turns) BODY(1)
long Cart::count(long turns) BODY(1)
Cart::Cart(long n) : items(n) {}
