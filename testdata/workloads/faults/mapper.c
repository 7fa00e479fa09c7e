// Once told to go, maps the file whose path it then reads, puts a loop into its private copy, and spins there.
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "../native/spin.h"

OWN_FRAME void loop(void) { for (volatile int i = 0; i < 500000; i++) {} }

int main(void) {
	char path[4096];
	await_go();
	if (scanf("%4095s", path) != 1) return 1;
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE, open(path, O_RDONLY), 0);
	if (page == MAP_FAILED) return perror(path), 1;
	memcpy(page, loop, 128);
	__builtin___clear_cache(page, page + 128);
	for (int64_t end = cpu_us() + 300000; cpu_us() < end;) ((void (*)(void))page)();
	return 0;
}
