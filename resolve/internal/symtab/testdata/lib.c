// A library with exported, static, aliased, versioned and indirect functions.
#include <stdlib.h>
#include <string.h>

int exported(int x) { return x + 1; }

__attribute__((noinline)) static int private_loop(int n) {
	volatile int sum = 0;
	while (n--) sum += n;
	return sum;
}

int __lib_allocate(int n) { return private_loop(n) * 3; }
int allocate(int) __attribute__((weak, alias("__lib_allocate")));
__attribute__((used)) static int __GI___lib_allocate(int) __attribute__((alias("__lib_allocate")));

int __versioned_impl(int x) { return x * 7; }
__asm__(".symver __versioned_impl, versioned@@V1");

int split(int x) {
	if (x == 42) abort(); // goes to split.cold
	return atoi(getenv("X"));
}

// Taking the address as well makes GNU ld put the stub in .plt.got.
void *address_of_free(void) { return free; }
int calls_free(void *p) { free(p); return 1; }

static int chosen(int x) { return x - 5; }
static void *pick(void) { return chosen; }
__attribute__((visibility("hidden"))) int indirect(int) __attribute__((ifunc("pick")));
int calls_indirect(int x) { return indirect(x) + 1; }
int calls_getpid(void) { extern int getpid(void); return getpid() + 1; }
