// Functions with identical code, and true aliases.
#define BODY(n) { volatile long sum = n; while (turns--) sum += turns; return sum; }
#define KEEP __attribute__((noinline, used))

KEEP long hot(long turns) BODY(1)
KEEP long cold(long turns) BODY(1)

KEEP long e(long turns) BODY(2)
KEEP long d(long turns) BODY(2)
KEEP static long c(long turns) BODY(2)
KEEP long b(long turns) BODY(2)
KEEP long _a(long turns) BODY(2)

KEEP long parse(long turns) BODY(3)
KEEP long parse_fast(long turns) BODY(3)

KEEP long __lib_allocate(long turns) BODY(4)
long allocate(long) __attribute__((alias("__lib_allocate")));

KEEP long find(long turns) BODY(5)
long locate(long) __attribute__((weak, alias("find")));

KEEP long versioned_new(long turns) BODY(6)
__asm__(".symver versioned_new, versioned@@V1");

// Aliases and folding at one address.
KEEP long __lib_release(long turns) BODY(7)
long release(long) __attribute__((weak, alias("__lib_release")));
KEEP long discard(long turns) BODY(7)
