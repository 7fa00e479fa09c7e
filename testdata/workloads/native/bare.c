// Callers and callees that have no unwind table, in assembly and in libraries. The argument chooses one.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include "spin.h"

#define UNTIL(ms) while (cpu_us() < (ms) * 1000)

#ifndef __i386__
void pushes(long turns), keeps_no_frame(long turns);
#ifdef __aarch64__
#define PUSHES "stp x19, x30, [sp, -16]!; mov x30, x0; 1: subs x30, x30, 1; b.ne 1b; ldp x19, x30, [sp], 16; ret"
#define KEEPS_NO_FRAME "1: subs x0, x0, 1; b.ne 1b; ret"
#else
#define PUSHES "push %rbx; mov %rdi, %rbx; 1: dec %rbx; jnz 1b; pop %rbx; ret"
#define KEEPS_NO_FRAME "1: dec %rdi; jnz 1b; ret"
#endif
__asm__(".text\n"
	".type pushes, @function\n"
	"pushes: " PUSHES "\n"
	".size pushes, . - pushes\n"
	".type keeps_no_frame, @function\n"
	"keeps_no_frame: " KEEPS_NO_FRAME "\n"
	".size keeps_no_frame, . - keeps_no_frame\n");
OWN_FRAME void calls_assembly(void) { UNTIL(200) { pushes(2000000); keeps_no_frame(2000000); } }
#endif

#ifdef GMP
#include <gmp.h>
OWN_FRAME void multiplies(void) {
	mpz_t a, b, product;
	mpz_inits(a, b, product, NULL);
	mpz_ui_pow_ui(a, 3, 4000), mpz_ui_pow_ui(b, 7, 2000);
	UNTIL(200) for (int i = 0; i < 500; i++) mpz_mul(product, a, b);
}
#endif

OWN_FRAME int compares(const void *a, const void *b) { return strcmp(a, b); }
OWN_FRAME void uses_libc(void) {
	static char words[500][24];
	UNTIL(200) {
		for (int i = 0; i < 500; i++) snprintf(words[i], sizeof *words, "%x %d", rand(), i);
		qsort(words, 500, sizeof *words, compares);
		free(malloc(100));
	}
}
OWN_FRAME void *worker(void *unused) { uses_libc(); NO_TAIL_CALL(); return unused; }

OWN_FRAME void reads_clock(void) {
	struct timespec now;
	UNTIL(200) for (int i = 0; i < 10000; i++) clock_gettime(CLOCK_MONOTONIC, &now);
}

OWN_FRAME void sleeps(void) { await_go(); NO_TAIL_CALL(); }

OWN_FRAME void handler(int signal) { SPIN(200); _exit(0); }
OWN_FRAME void faults(void) {
	enum { size = 1 << 16 };
	stack_t alternate = {.ss_sp = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), .ss_size = size};
	sigaltstack(&alternate, NULL);
	struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK};
	sigaction(SIGILL, &action, NULL);
	sigaction(SIGTRAP, &action, NULL); // which is what arm64 raises
	__builtin_trap();
}

int main(int argc, char **argv) {
	pthread_t thread;
#ifndef __i386__
	if (strcmp(argv[1], "assembly") == 0) calls_assembly();
#endif
#ifdef GMP
	if (strcmp(argv[1], "gmp") == 0) multiplies();
#endif
	if (strcmp(argv[1], "libc") == 0) uses_libc();
	if (strcmp(argv[1], "thread") == 0 && pthread_create(&thread, NULL, worker, NULL) == 0) pthread_join(thread, NULL);
	if (strcmp(argv[1], "clock") == 0) reads_clock();
	if (strcmp(argv[1], "sleep") == 0) sleeps();
	if (strcmp(argv[1], "altstack") == 0) faults();
	return 0;
}
