// Makes a known number of calls, once told to go.
//
//	calls EACH       64 workers (main, threads, children, grandchildren and an exec) each call probed() and write(2)
//	                 EACH times; every fourth write is to descriptor 98, the rest to 99
//	calls flood N    calls getppid(2) N times
//	calls endless N  does the same, says "enough", goes on until its input ends, and says how many calls it made
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "../native/spin.h"

static long each;

OWN_FRAME void probed(void) { NO_TAIL_CALL(); }

OWN_FRAME void ask_parent(void) { syscall(SYS_getppid); NO_TAIL_CALL(); }

OWN_FRAME void *worker(void *unused) {
	for (long i = 0; i < each; i++) {
		probed();
		syscall(SYS_write, i % 4 ? 99 : 98, "", 0); // neither is open
		if (i % 10 == 0) sched_yield();
	}
	return unused;
}

static void reap(void) {
	int status;
	if (wait(&status) < 0 || status != 0) exit(2);
}

// Runs 10 workers at depth 0 and 60 at depth 1, some beside their parent and some before it.
static void family(int depth) {
	for (int i = 0; i < 5; i++) {
		if (fork() == 0) {
			if (depth > 0) family(depth - 1);
			_exit(worker(NULL) != NULL);
		}
		if (i % 2) worker(NULL);
		reap();
		if (i % 2 == 0) worker(NULL);
	}
}

int main(int argc, char **argv) {
	each = atol(argv[argc - 1]);
	if (strcmp(argv[1], "worker") == 0) return worker(NULL) != NULL;
	await_go();
	if (strcmp(argv[1], "flood") == 0) {
		for (long i = 0; i < each; i++) ask_parent();
		return 0;
	}
	if (strcmp(argv[1], "endless") == 0) {
		long made = 0;
		for (; made < each; made++) ask_parent();
		dprintf(1, "enough\n");
		while (poll(&(struct pollfd){.fd = 0, .events = POLLIN}, 1, 0) == 0)
			for (int i = 0; i < 10000; i++, made++) ask_parent();
		return printf("made %ld\n", made) < 0;
	}
	// On one CPU relatives switch straight to each other, when the kernel swaps their events instead of moving them.
	cpu_set_t one;
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof one, &one);
	family(1);
	if (fork() == 0) _exit(execl(argv[0], argv[0], "worker", argv[1], NULL));
	reap();
	pthread_t threads[2];
	for (int i = 0; i < 2; i++)
		if (pthread_create(&threads[i], NULL, worker, NULL)) return 3;
	for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
	return worker(NULL) != NULL;
}
