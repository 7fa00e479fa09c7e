// Control that passes by other ways than call and return. The argument chooses one.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>
#include "spin.h"

OWN_FRAME void leaf(void) { SPIN(200); }

OWN_FRAME void last_words(int signal) { leaf(); _exit(0); }
OWN_FRAME void calls_null(void) {
	void (*volatile nowhere)(void) = NULL;
	signal(SIGSEGV, last_words);
	nowhere();
	NO_TAIL_CALL();
}

OWN_FRAME void returns_at_once(int signal) {}
OWN_FRAME void storms(void) {
	signal(SIGUSR1, returns_at_once);
	while (cpu_us() < 500000) for (int i = 0; i < 1000; i++) raise(SIGUSR1);
}

OWN_FRAME void coroutine(void) { leaf(); NO_TAIL_CALL(); }
OWN_FRAME void switches(void) {
	static ucontext_t inner, outer;
	char stack[16384];
	getcontext(&inner);
	inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
	inner.uc_link = &outer;
	makecontext(&inner, coroutine, 0);
	swapcontext(&outer, &inner);
}

// The frame of large is more than a probe's copy of the stack holds.
OWN_FRAME void probed(void) { getpid(); NO_TAIL_CALL(); }
OWN_FRAME void small(void) { probed(); NO_TAIL_CALL(); }
OWN_FRAME void large(void) {
	volatile char frame[20000];
	frame[0] = 1;
	small();
	probed();
	frame[1] = frame[0];
}

// On one CPU, it works for a thousand moments of the given length, between threads that end at once.
static void *nothing(void *unused) { return NULL; }
OWN_FRAME void hands_over(long moment_us) {
	cpu_set_t one;
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof one, &one);
	while (cpu_us() < 1000 * moment_us) {
		pthread_t thread;
		pthread_create(&thread, NULL, nothing, NULL);
		pthread_join(thread, NULL);
		for (int64_t end = cpu_us() + moment_us; cpu_us() < end;) {}
	}
}

int main(int argc, char **argv) {
	if (strcmp(argv[1], "null") == 0) calls_null();
	if (strcmp(argv[1], "storm") == 0) storms();
	if (strcmp(argv[1], "context") == 0) switches();
	if (strcmp(argv[1], "probe") == 0) large();
	if (strcmp(argv[1], "threads") == 0) hands_over(atol(argv[2]));
	return 0;
}
