// Waits in known places, once told to go. For each it prints "FUNCTION NANOSECONDS": the time that passed there, less
// the CPU time, which is the truth however busy the machine is.
//
//	waits sleeps     long_nap, short_naps, and brief_life in each of 400 threads
//	waits crowd      two threads spin in crowded, on one CPU
//	waits disk FILE  write_through
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>

#include "../native/spin.h"

static _Atomic int64_t waited;

static int64_t wall_ns(void) {
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000000000 + t.tv_nsec;
}

// Reading the CPU clock is a system call, where a busy machine may preempt the thread. So both reads of it lie between
// those of the wall clock.
#define TIMED(work) \
	int64_t wall_ = wall_ns(), cpu_ = cpu_us(); \
	work; \
	cpu_ = cpu_us() - cpu_; \
	waited += wall_ns() - wall_ - cpu_ * 1000

static void report(const char *function) {
	printf("%s %lld\n", function, (long long)waited);
	waited = 0;
}

OWN_FRAME void long_nap(void) { TIMED(usleep(1200000)); }
OWN_FRAME void short_naps(void) { TIMED(for (int i = 0; i < 1000; i++) usleep(400)); }
OWN_FRAME void *brief_life(void *unused) { TIMED(usleep(500)); return unused; }
OWN_FRAME void *crowded(void *unused) { TIMED(SPIN(300)); return unused; }

OWN_FRAME void write_through(int fd) {
	static char block[1 << 16] __attribute__((aligned(4096)));
	TIMED(for (int i = 0; i < 300; i++) if (pwrite(fd, block, sizeof block, 0) < 0) exit(2));
}

int main(int argc, char **argv) {
	pthread_t thread;
	await_go();
	if (strcmp(argv[1], "sleeps") == 0) {
		long_nap();
		report("long_nap");
		short_naps();
		report("short_naps");
		for (int i = 0; i < 400; i++) {
			pthread_create(&thread, NULL, brief_life, NULL);
			pthread_join(thread, NULL);
		}
		report("brief_life");
	} else if (strcmp(argv[1], "crowd") == 0) {
		cpu_set_t one;
		CPU_ZERO(&one);
		CPU_SET(sched_getcpu(), &one);
		sched_setaffinity(0, sizeof one, &one);
		pthread_create(&thread, NULL, crowded, NULL);
		crowded(NULL);
		pthread_join(thread, NULL);
		report("crowded");
	} else {
		int fd = open(argv[argc - 1], O_WRONLY | O_CREAT | O_DIRECT, 0600);
		if (fd < 0) return 77;
		write_through(fd);
		report("write_through");
	}
	return 0;
}
