// Allocations whose bytes are known. mallocs MODE [NUMBER] says "ready", waits for a line, does its work, says "done" and
// a result, and exits at the end of its input.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define STEP static __attribute__((noipa, noinline)) void
enum { KB = 1000, MB = 1000 * KB, PAGE = 64 << 10 };

// used keeps the compiler from removing an allocation, or from making it a tail call.
static inline void *used(void *block)
{
	asm volatile("" : "+r"(block) : : "memory");
	return block;
}

#define map(bytes) used(mmap(0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))

static long nanoseconds(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

// Each of these keeps one small block and one that an allocator maps: 3,000,100 bytes in all.
#define KEEPS(name, call)                                                         \
	STEP name(void)                                                           \
	{                                                                         \
		for (size_t bytes = 100; bytes <= 3 * MB; bytes *= 30 * KB) {     \
			void *block = 0;                                          \
			used((void *)(long)(call));                               \
			used(block);                                              \
		}                                                                 \
	}
KEEPS(by_malloc, malloc(bytes))
KEEPS(by_calloc, calloc(bytes / 4, 4))
KEEPS(by_realloc_of_null, realloc(used(0), bytes))
KEEPS(by_reallocarray, reallocarray(used(0), bytes / 4, 4))
KEEPS(by_posix_memalign, posix_memalign(&block, 64, bytes))
KEEPS(by_aligned_alloc, aligned_alloc(4, bytes))
KEEPS(by_memalign, memalign(256, bytes))

STEP grows(void) { used(realloc(used(realloc(used(malloc(100)), 1 * MB)), 9 * MB)); }

STEP frees(void)
{
	free(used(malloc(100)));
	free(used(malloc(3 * MB)));
}

STEP fails(void)
{
	void *block;
	size_t too_many = (size_t)used((void *)(1UL << 62));
	used(malloc(too_many));
	used((void *)(long)posix_memalign(&block, 64, too_many));
	map(too_many);
}

STEP maps_and_keeps_half(void)
{
	char *start = map(64 * PAGE);
	munmap(start + 8 * PAGE, 16 * PAGE);
	munmap(start + 56 * PAGE, 8 * PAGE);
	used(mmap(start, 8 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
}

STEP remaps(void) { used(mremap(map(PAGE), PAGE, 16 * PAGE, MREMAP_MAYMOVE)); }

STEP maps_no_memory(void)
{
	used(mmap(0, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	void *file = mmap(0, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, open("/proc/self/exe", O_RDONLY), 0);
	used(mremap(file, PAGE, 2 * PAGE, MREMAP_MAYMOVE));
}

static long family(long unused)
{
	void (*steps[])(void) = {by_malloc, by_calloc, by_realloc_of_null, by_reallocarray, by_posix_memalign, by_aligned_alloc,
				 by_memalign, grows, frees, fails, maps_and_keeps_half, remaps, maps_no_memory};
	for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)
		steps[i]();
	return 0;
}

#define CHURNS(name, bytes)                                  \
	STEP name(long total)                                \
	{                                                    \
		for (; total > 0; total -= bytes)            \
			free(used(malloc(bytes)));           \
	}
CHURNS(seventy, 350 * KB)
CHURNS(twenty, 100)
CHURNS(ten, 5 * KB)

static long split(long rounds)
{
	for (long i = 0; i < rounds; i++) {
		seventy(700 * KB);
		twenty(200 * KB);
		ten(100 * KB);
	}
	return rounds * MB;
}

STEP leaks(long total)
{
	for (; total > 0; total -= KB)
		*(char *)used(malloc(KB)) = 1;
}
CHURNS(short_lived_small, 2 * KB)

STEP short_lived_mapped(long total) { munmap(memset(map(total), 1, 4096), total); }

// leak keeps 10 MB a second, beside 100 MB that it gives back.
static long leak(long seconds)
{
	struct timespec next;
	clock_gettime(CLOCK_MONOTONIC, &next);
	for (long i = 0; i < 100 * seconds; i++) {
		short_lived_small(500 * KB);
		leaks(100 * KB);
		short_lived_mapped(500 * KB);
		next.tv_sec += (next.tv_nsec += 10 * MB) / (1000 * MB);
		next.tv_nsec %= 1000 * MB;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, 0);
	}
	return seconds * 10 * MB;
}

// loop returns the CPU time of so many thousand calls of malloc and free.
static long loop(long thousands)
{
	long start = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
	twenty(thousands * 1000 * 100);
	return nanoseconds(CLOCK_THREAD_CPUTIME_ID) - start;
}

// work does about a microsecond of something else for each block of 1000 bytes, and returns their total.
static long work(long thousands)
{
	for (long i = 0; i < 1000 * thousands; i++) {
		free(used(malloc(KB)));
		for (unsigned long j = 0, x = 1; j < 1000; j++)
			x = (unsigned long)used((void *)(x * x + j));
	}
	return thousands * MB;
}

// crowd keeps so many thousand blocks, and then frees them all.
static long crowd(long thousands)
{
	void **list = 0;
	for (long i = 0; i < 1000 * thousands; i++) {
		void **block = malloc(100);
		*block = list;
		list = block;
		if (i % 100 == 0)
			usleep(1000);
	}
	while (list) {
		void **next = *list;
		free(list);
		list = next;
	}
	return 0;
}

static void await_line(void)
{
	for (char c = 0; c != '\n' && read(0, &c, 1) == 1;)
		continue;
}

// Blocks are freed by another thread than their own, and their bytes are checked.
static void *slots[16];

static void *exchanges(void *seed)
{
	long sum = 0;
	for (unsigned i = 0, state = (long)seed; i < 3000; i++) {
		size_t bytes = 16 + rand_r(&state) % (i % 50 ? 500 : 300 * KB);
		size_t *block = realloc(calloc(1, bytes / 2), bytes);
		*block = bytes;
		((char *)block)[bytes - 1] = 7;
		block = __atomic_exchange_n(&slots[i % 16], block, __ATOMIC_SEQ_CST);
		sum += bytes + (block && ((char *)block)[*block - 1] != 7);
		free(block);
	}
	return (void *)sum;
}

static long threads(long count)
{
	pthread_t started[count];
	long sum = 0;
	for (long i = 0; i < count; i++)
		pthread_create(&started[i], 0, exchanges, (void *)i);
	for (long i = 0; i < count; i++) {
		void *part;
		pthread_join(started[i], &part);
		sum += (long)part;
	}
	for (int i = 0; i < 16; i++)
		free(slots[i]), slots[i] = 0;
	return sum;
}

// endless ends only if the result changes.
static long endless(long count)
{
	for (long first = threads(count); threads(count) == first;)
		continue;
	abort();
}

static volatile sig_atomic_t handled;

STEP maps_in_handler(int number)
{
	munmap(map(PAGE), PAGE);
	handled++;
}

// signals has a handler interrupt malloc so many times, on a stack that lies above malloc's frame.
static long signals(long count)
{
	char stack[PAGE];
	sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, 0);
	sigaction(SIGPROF, &(struct sigaction){.sa_handler = maps_in_handler, .sa_flags = SA_ONSTACK | SA_RESTART}, 0);
	setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, 0);
	while (handled < count)
		twenty(100);
	signal(SIGPROF, SIG_IGN);
	return count;
}

static void *waits(void *unused)
{
	await_line();
	exit(0);
}

// outlived keeps a block, and ends its first thread before the other.
static long outlived(long unused)
{
	leaks(MB);
	pthread_create(&(pthread_t){0}, 0, waits, 0);
	dprintf(1, "done\n");
	syscall(SYS_exit, 0);
}

// lingers keeps so many megabytes, and a while later exits with threads. Their end takes some time.
static long lingers(long megabytes)
{
	used(memset(malloc(megabytes * MB), 1, megabytes * MB));
	for (int i = 0; i < 16; i++)
		pthread_create(&(pthread_t){0}, 0, (void *(*)(void *))pause, 0);
	usleep(1300 * KB);
	return 0;
}

static char **arguments;

// Each of these keeps a block for each line, until one that starts with a dot.
#define UNTIL_DOT(name, allocate)                                                     \
	STEP name(void)                                                               \
	{                                                                             \
		for (char line[2]; read(0, line, 2) == 2 && line[0] != '.';)          \
			used(allocate(MB));                                           \
	}
static void *(*plugin_malloc)(size_t);
UNTIL_DOT(after_fork, malloc)
UNTIL_DOT(after_exec, malloc)
UNTIL_DOT(after_dlopen, plugin_malloc)
UNTIL_DOT(after_longjmp, plugin_malloc)

// travels forks, and its child execs, loads plugin.c, and is thrown out of that allocator again and again.
static long travels(long has_execed)
{
	if (!has_execed) {
		int status;
		if (fork())
			return wait(&status), status;
		after_fork();
		execl(arguments[0], arguments[0], "travels", "1", (char *)0);
	}
	after_exec();
	void *plugin = dlopen("plugin", RTLD_NOW);
	plugin_malloc = dlsym(plugin, "je_malloc");
	after_dlopen();
	for (volatile int i = 0; i < 100; i++)
		if (!setjmp(*(jmp_buf *)dlsym(plugin, "out_of_memory")))
			plugin_malloc(-1);
	after_longjmp();
	exit(0);
}

int main(int count, char **words)
{
	const struct { const char *name; long (*run)(long); } modes[] = {
		{"family", family}, {"split", split}, {"leak", leak}, {"loop", loop}, {"work", work}, {"crowd", crowd},
		{"threads", threads}, {"endless", endless}, {"travels", travels}, {"signals", signals},
		{"outlived", outlived}, {"lingers", lingers},
	};
	arguments = words;
	setvbuf(stdout, 0, _IONBF, 0);
	for (size_t i = 0; count > 1 && i < sizeof modes / sizeof *modes; i++)
		if (!strcmp(words[1], modes[i].name)) {
			puts("ready");
			await_line();
			printf("done %ld\n", modes[i].run(count > 2 ? atol(words[2]) : 0));
			await_line();
			return 0;
		}
	return 2;
}
