// Copies its own code into anonymous memory at the same address, as tools for huge pages do, and spins there.
//
//	hugetext STEP…
//
// Steps: `mmap` and `mremap` make the copy, of all the code or after `part` of one page. Before them, `alter` has the
// copy differ in one byte, and `writable` leaves it so. `poke` then changes that byte in place. `spin` spins, and
// `wait` waits for a line. With -DLIBRARY it is the part that copies, which must run from somewhere else.
#define _GNU_SOURCE
#include <string.h>
#include <sys/mman.h>

#include "spin.h"

void copy_code(char *start, size_t size, int by_mremap, int protection, char *altered);

#ifdef LIBRARY
void copy_code(char *start, size_t size, int by_mremap, int protection, char *altered) {
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(copy, start, size);
	if (altered) copy[altered - start] ^= 1;
	if (by_mremap) {
		if (mprotect(copy, size, protection) || mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != start) exit(1);
		return;
	}
	if (mmap(start, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != start) exit(1);
	memcpy(start, copy, size);
	if (mprotect(start, size, protection)) exit(1);
}
#else
extern char _init[], etext[];

__attribute__((aligned(4096))) OWN_FRAME void hot(void) { SPIN(100); }
OWN_FRAME void never_run(void) { NO_TAIL_CALL(); }

int main(int argc, char **argv) {
	uintptr_t page = getpagesize(), start = (uintptr_t)_init & -page, end = ((uintptr_t)etext + page - 1) & -page;
	int protection = PROT_READ | PROT_EXEC;
	char *altered = NULL;
	for (char **step = argv + 1; *step; step++) {
		if (!strcmp(*step, "part")) start = (uintptr_t)hot & -page, end = start + page;
		if (!strcmp(*step, "alter")) altered = (char *)never_run;
		if (!strcmp(*step, "writable")) protection |= PROT_WRITE;
		if (**step == 'm') copy_code((char *)start, end - start, !strcmp(*step, "mremap"), protection, altered);
		if (!strcmp(*step, "poke")) *(volatile char *)never_run ^= 1;
		if (!strcmp(*step, "spin")) hot();
		if (!strcmp(*step, "wait")) await_go();
	}
	return 0;
}
#endif
