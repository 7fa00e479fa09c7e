// Every shape of frame that a C compiler makes, and every way of leaving one, in a seeded order.
#define _GNU_SOURCE
#include <alloca.h>
#include <math.h>
#include <pthread.h>
#include <regex.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define OWN __attribute__((noinline))
#define USE(x) __asm__ volatile("" : : "g"(x) : "memory")

static unsigned state;
static volatile long sink;

static unsigned pick(unsigned n) { return (state = state * 1103515245 + 12345) / 65536 % n; }
static void something(int depth);

OWN static long leaf(long x) { return x * 3 + sink; }
OWN static long recurses(int n) { return n < 2 ? leaf(n) : recurses(n - 1) + recurses(n - 2); }
OWN static long odd(int n);
OWN static long even(int n) { return n ? odd(n - 1) : leaf(1); }
OWN static long odd(int n) { return n ? even(n - 1) : leaf(0); }
OWN static long many(long a, long b, long c, long d, long e, long f, long g, long h, long i) {
	return leaf(a) + b + c + d + e + f + g + h + leaf(i);
}
OWN static long sums(int count, ...) {
	va_list list;
	long sum = 0;
	va_start(list, count);
	while (count--) sum += leaf(va_arg(list, int));
	va_end(list);
	return sum;
}
struct wide { long words[5]; };
OWN static struct wide copies(struct wide w) { w.words[pick(5)] = leaf(w.words[0]); return w; }

OWN static void calls(int depth) {
	struct wide w = {{sink}};
	sink = recurses(3) + even(pick(5)) + many(sink, depth, sink, 4, sink, 6, sink, sink, sink) + sums(2, 1, 2);
	sink = copies(w).words[1];
}

OWN static void allocates(int depth) {
	for (int i = pick(3); i >= 0; i--) USE(alloca(16 + pick(200)));
	something(depth);
	USE(0);
}
OWN static void varies(int depth) {
	char array[1 + pick(300)];
	USE(array);
	something(depth);
	USE(array);
}
OWN static void realigns(int depth) {
	_Alignas(64) char array[64];
	USE(array);
	something(depth);
	USE(array);
}
OWN static void realigns_and_varies(int depth) {
	_Alignas(128) char array[64];
	USE(array);
	USE(alloca(1 + pick(100)));
	sink = many(1, 2, 3, 4, sink, 6, sink, sink, sink);
	something(depth);
	USE(array);
}
OWN static void large(int depth) {
	char array[18000];
	USE(array);
	sink = leaf(1);
	USE(array);
}
OWN static void sets_up_late(int depth) {
	if (pick(2)) return;
	long kept = leaf(depth);
	something(depth);
	sink = kept;
}

OWN static void switches(int depth) {
	for (int i = 0; i < 3; i++) {
		switch (pick(8)) {
		case 0: sink = leaf(1); // falls through
		case 1: sink += 2; break;
		case 2: something(depth); break;
		case 3: sink = recurses(2); break;
		case 4: sink ^= 9; continue;
		case 5: return;
		case 6: if (sink == -77) abort(); break;
		default: sink = leaf(sink & 7);
		}
		USE(i);
	}
}
OWN static void threads_code(int depth) {
	static void *const labels[] = {&&add, &&call, &&twice, &&end};
	long total = 0;
	goto *labels[pick(3)];
add: total += sink; goto *labels[pick(4)];
call: total += leaf(total); goto *labels[pick(4)];
twice: total *= 2; goto *labels[pick(4)];
end: sink = total & 255;
}
static void (*volatile through)(int) = something;
OWN static void jumps_through(int depth) { sink = leaf(depth); through(depth); }

__attribute__((cold, noinline)) static void rarely(int depth) { something(depth); USE(0); }
OWN static void splits(int depth) {
	long kept = leaf(depth);
	if (pick(2)) { rarely(depth); sink = leaf(kept); }
	sink = kept;
}

// None of these three returns.
OWN _Noreturn static void leaves(jmp_buf to) { sink = leaf(0); longjmp(to, 1); }
OWN _Noreturn static void serves(jmp_buf to, int depth) {
	for (;;) {
		switch (pick(6)) {
		case 0: leaves(to);
		case 1: something(depth); break;
		case 2: sink = leaf(2); break;
		case 3: sink += 5; break;
		case 4: sink = odd(1); break;
		default: sink ^= 1;
		}
	}
}
OWN _Noreturn static void passes_on(jmp_buf to, int depth) { long kept = leaf(1); something(depth); serves(to, kept & 0); }
static void (*volatile passes_through)(jmp_buf, int) = passes_on;
OWN static void jumps_far(int depth) {
	jmp_buf here;
	if (!setjmp(here)) pick(2) ? passes_on(here, depth) : passes_through(here, depth);
}

static sigjmp_buf out_of_handler;
static volatile int escapes;
OWN static void raised(int signal) { sink = recurses(2); if (escapes) siglongjmp(out_of_handler, 1); }
OWN static void interrupted(int signal, siginfo_t *info, void *context) { USE(leaf(signal)); }
OWN static void signals(int depth) {
	escapes = pick(3) == 0;
	if (!sigsetjmp(out_of_handler, 1)) raise(pick(8) ? SIGUSR1 : SIGALRM);
}

// Guard pages keep each stack a mapping of its own.
static stack_t new_stack(void) {
	enum { page = 4096, size = 16 * page };
	char *memory = mmap(NULL, size + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	mprotect(memory + page, size, PROT_READ | PROT_WRITE);
	return (stack_t){.ss_sp = memory + page, .ss_size = size};
}

OWN static void *thread_main(void *exits) { calls(0); if (exits) pthread_exit(NULL); return NULL; }
static int may_exit_thread;
OWN static void starts_thread(int depth) {
	pthread_t thread;
	if (pick(2)) return;
	pthread_create(&thread, NULL, thread_main, pick(2) && may_exit_thread ? &thread : NULL);
	pthread_join(thread, NULL);
}

#ifdef CONTEXTS
static ucontext_t inner, outer;
static stack_t context_stack;
OWN static void coroutine(void) { sink = leaf(1); swapcontext(&inner, &outer); sink = leaf(2); }
OWN static void swaps(int depth) {
	if (pick(4)) return;
	getcontext(&inner);
	inner.uc_stack = context_stack, inner.uc_link = &outer;
	makecontext(&inner, coroutine, 0);
	swapcontext(&outer, &inner);
	swapcontext(&outer, &inner);
}
#endif

OWN static int compares(const void *a, const void *b) { return leaf(*(int *)a) - leaf(*(int *)b); }
static regex_t pattern;
OWN static void uses_libc(int depth) {
	char text[64];
	int numbers[4] = {pick(9), pick(9), pick(9), pick(9)};
	struct timespec now;
	switch (pick(9)) {
	case 0: qsort(numbers, 4, sizeof *numbers, compares); break;
	case 1: snprintf(text, sizeof text, "%d %s %x", numbers[0], "a", numbers[1]); break;
	case 2: snprintf(text, sizeof text, numbers[1] & 1 ? "%.2f" : "%g", numbers[0] / 7.0); break;
	case 3: sink = strtod(numbers[0] & 1 ? "2.5" : "1e2", NULL); break;
	case 4: { void *block = calloc(1, 1 + pick(500)); USE(block); free(realloc(block, 600)); break; }
	case 5: clock_gettime(CLOCK_MONOTONIC, &now); break;
	case 6: sink = pow(numbers[0], 1.5) + sin(numbers[1]); break;
	case 7: sink = sscanf("12", "%d", numbers); break;
	default: if (pick(4) == 0) sink = regexec(&pattern, "ab", 0, NULL, 0);
	}
}

typedef void callback(int);
void pushes(callback *, int), keeps_no_frame(callback *, int), borrows_fp(callback *, int);
void saves_sp_in_frame(callback *, int), has_wrong_table(callback *, int);
OWN static void by_hand(int depth) {
	static void (*const routines[])(callback *, int) = {pushes, keeps_no_frame, borrows_fp, saves_sp_in_frame, has_wrong_table};
	if (pick(2)) routines[pick(5)](something, depth); else pushes(something, depth);
	USE(0);
}

OWN static void something(int depth) {
	static callback *const all[] = {
		calls, allocates, varies, realigns, realigns_and_varies, large, sets_up_late, switches, threads_code,
		jumps_through, splits, jumps_far, signals, starts_thread, uses_libc, uses_libc, by_hand, by_hand,
#ifdef CONTEXTS
		swaps,
#endif
	};
	if (depth > 0) all[pick(sizeof all / sizeof *all)](depth - 1);
}

OWN void run(long turns) {
	while (turns--) something(1 + pick(4));
	USE(0);
}

static void at_exit(void) { calls(0); }

static void handle(int signal, struct sigaction action) {
#if defined __aarch64__ && defined __GLIBC__ // whose handlers return to the vdso, and qemu-user has none
	void returns_from_signal(void);
	enum { has_restorer = 0x04000000 };
	action.sa_flags |= has_restorer, action.sa_restorer = returns_from_signal;
#endif
	sigaction(signal, &action, NULL);
}

int main(int argc, char **argv) {
	state = atoi(argv[1]);
	stack_t alternate = new_stack();
	sigaltstack(&alternate, NULL);
	handle(SIGUSR1, (struct sigaction){.sa_handler = raised});
	handle(SIGALRM, (struct sigaction){.sa_sigaction = interrupted, .sa_flags = SA_SIGINFO | SA_ONSTACK});
	handle(SIGUSR2, (struct sigaction){.sa_sigaction = interrupted, .sa_flags = SA_SIGINFO | SA_RESTART});
	regcomp(&pattern, "a+b", REG_EXTENDED);
	atexit(at_exit);
#ifdef CONTEXTS
	context_stack = new_stack();
#endif
#ifndef __GLIBC__ // whose pthread_exit loads a library, and needs unwind tables
	may_exit_thread = 1;
#endif
	run(argc > 2 ? atol(argv[2]) : -1);
	return 0;
}
