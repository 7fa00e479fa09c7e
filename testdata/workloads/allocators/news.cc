// Allocations by operator new whose bytes are known, and so many exceptions that leave it: news NUMBER [THOUSANDS].
// It talks as mallocs.c does.
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <initializer_list>
#include <new>
#include <unistd.h>

#define STEP extern "C" __attribute__((noipa))

template <typename T> static inline T used(T value)
{
	asm volatile("" : "+r"(value) : : "memory");
	return value;
}

struct Small {
	char bytes[100];
};

struct alignas(256) Aligned {
	char bytes[512];
};

STEP void by_new() { used(new Small); }
STEP void by_new_array() { used(new char[3000000]); }
STEP void by_nothrow_new() { used(new (std::nothrow) Small); }
STEP void by_aligned_new() { used(new Aligned); }

STEP void deletes()
{
	delete used(new Small);
	delete[] used(new char[3000000]);
	delete used(new Aligned);
}

STEP int throws()
{
	try {
		used(new char[used(1UL << 62)]);
	} catch (const std::bad_alloc &) {
		return 1;
	}
	return 0;
}

// loop returns the CPU time of so many thousand calls of new and delete.
static long loop(long thousands)
{
	long start = clock();
	for (long i = 0; i < 1000 * thousands; i++)
		delete used(new Small);
	return (clock() - start) * (1000000000 / CLOCKS_PER_SEC);
}

int main(int count, char **words)
{
	char line;
	setvbuf(stdout, 0, _IONBF, 0);
	puts("ready");
	read(0, &line, 1);
	int caught = 0;
	for (auto step : {by_new, by_new_array, by_nothrow_new, by_aligned_new, deletes}) {
		if (caught < atoi(words[1]))
			caught += throws();
		step();
	}
	printf("done %ld\n", count > 2 ? loop(atol(words[2])) : caught);
	read(0, &line, 1);
}
