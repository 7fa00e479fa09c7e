// Makes many tasks, once told to go. Each calls getppid(2) once, from a function named for its kind.
//
//	storm forks N    N children, eight at a time; every fourth execs this program first
//	storm threads N  N threads, which all live until it is told to go again
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "../native/spin.h"

static pthread_barrier_t all_here, may_leave;

OWN_FRAME void in_child(void) { syscall(SYS_getppid); NO_TAIL_CALL(); }

OWN_FRAME void *in_thread(void *unused) {
	syscall(SYS_getppid);
	pthread_barrier_wait(&all_here);
	pthread_barrier_wait(&may_leave);
	return unused;
}

static int reap(void) {
	int status;
	return wait(&status) < 0 || status != 0;
}

static int forks(const char *self, int n) {
	for (int i = 0; i < n + 8; i++) {
		if (i >= 8 && reap()) return 1;
		if (i >= n || fork() != 0) continue;
		if (i % 4 == 0) _exit(execl(self, self, NULL));
		in_child();
		_exit(0);
	}
	return 0;
}

static int threads(int n) {
	pthread_t *started = calloc(n, sizeof *started);
	pthread_attr_t small;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 128 << 10);
	pthread_barrier_init(&all_here, NULL, n + 1);
	pthread_barrier_init(&may_leave, NULL, n + 1);
	for (int i = 0; i < n; i++) {
		if (pthread_create(&started[i], &small, in_thread, NULL)) return 1;
	}
	pthread_barrier_wait(&all_here);
	if (write(1, "all here\n", 9) != 9) return 1;
	await_go();
	pthread_barrier_wait(&may_leave);
	for (int i = 0; i < n; i++) pthread_join(started[i], NULL);
	return 0;
}

int main(int argc, char **argv) {
	if (argc < 3) return in_child(), 0;
	await_go();
	return strcmp(argv[1], "forks") == 0 ? forks(argv[0], atoi(argv[2])) : threads(atoi(argv[2]));
}
