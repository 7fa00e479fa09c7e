// mappings anon|file COUNT FORKS MS makes COUNT executable mappings of a page each, in a burst and then again over MS of CPU
// time. Its FORKS children, one after another, then each make 20 more in a hundredth of that. With anon, some of the time goes
// to generated code in the newest mapping. The rest is in work.
#include "spin.h"
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

static int file = -1;
static char *arena;
static long page;

OWN_FRAME void work(long turns) {
	for (volatile long i = 0; i < turns; i++) {}
}

// Every other page stays unused, so that the kernel joins none.
static char *map(long slot) {
	int anonymous = file < 0;
	char *at = mmap(arena + 2 * slot * page, page, PROT_READ | PROT_EXEC | (anonymous ? PROT_WRITE : 0),
			MAP_PRIVATE | MAP_FIXED | (anonymous ? MAP_ANONYMOUS : 0), file, 0);
	if (at == MAP_FAILED) {
		perror("mmap");
		exit(1);
	}
	return at;
}

// count_down is a function that counts its argument down to 0.
#ifdef __aarch64__
static const uint32_t count_down[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#else
static const uint8_t count_down[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#endif

OWN_FRAME void map_and_run(long first, long count, int64_t us) {
	for (int64_t i = 0, start = cpu_us(); i < count; i++) {
		char *code = map(first + i);
		if (file < 0) {
			memcpy(code, count_down, sizeof count_down);
			__builtin___clear_cache(code, code + sizeof count_down);
		}
		while (cpu_us() - start < us * (i + 1) / count) {
			work(20000);
			if (file < 0) ((void (*)(long))code)(20000);
		}
	}
}

int main(int argc, char **argv) {
	enum { IN_CHILD = 20 };
	if (argc != 5) return 2;
	long count = atol(argv[2]), us = atol(argv[4]) * 1000;
	page = getpagesize();
	if (!strcmp(argv[1], "file")) file = open("/proc/self/exe", O_RDONLY);
	arena = mmap(0, 2 * (count + IN_CHILD) * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	for (long i = 0; i < count; i++) map(i);
	map_and_run(0, count, us);
	for (long forks = atol(argv[3]); forks > 0; forks--) {
		if (fork() == 0) {
			map_and_run(count, IN_CHILD, us / 100);
			_exit(0);
		}
		wait(0);
	}
	return 0;
}
