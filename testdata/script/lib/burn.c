// The scripts' workload. Each mode does an amount of work that is known.
//
//   burn MS          that much CPU time, three quarters in hot and a quarter in cold, both called by work
//   burn faults N    touches N fresh pages in touch
//   burn calls N     calls probed N times, and each call makes the system call getpgid, of 0 and of 1 in turn
//   burn nap MS      sleeps in nap
#include <string.h>
#include <sys/mman.h>

#include "../../workloads/native/spin.h"

OWN_FRAME void hot(long ms) { SPIN(ms); }

OWN_FRAME void cold(long ms) { SPIN(ms); }

OWN_FRAME void work(long ms) {
	hot(ms * 3 / 4);
	cold(ms / 4);
	NO_TAIL_CALL();
}

OWN_FRAME void touch(long pages) {
	long size = sysconf(_SC_PAGESIZE);
	volatile char *memory = mmap(NULL, pages * size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise((void *)memory, pages * size, MADV_NOHUGEPAGE);
	for (long i = 0; i < pages; i++) memory[i * size] = 1;
}

OWN_FRAME void probed(long i) {
	getpgid(i % 2);
	NO_TAIL_CALL();
}

OWN_FRAME void nap(long ms) {
	usleep(ms * 1000);
	NO_TAIL_CALL();
}

int main(int argc, char **argv) {
	if (argc < 2) return 2;
	long n = atol(argv[argc - 1]);
	if (!strcmp(argv[1], "faults")) touch(n);
	else if (!strcmp(argv[1], "calls")) for (long i = 0; i < n; i++) probed(i);
	else if (!strcmp(argv[1], "nap")) nap(n);
	else work(n);
}
