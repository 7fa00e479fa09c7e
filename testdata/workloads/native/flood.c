// flood A B runs library A; then, after more mmaps than a ring holds, B at the same address; and then B again.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>
#include <sys/mman.h>
#include "spin.h"

static void say_and_wait(const char *text) {
	puts(text);
	fflush(stdout);
	await_go();
}

int main(int argc, char **argv) {
	cpu_set_t one; // so that the flood and the dlopen go to the same ring
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof one, &one);

	await_go();
	void *library = dlopen(argv[1], RTLD_NOW);
	void (*in_a)(void) = dlsym(library, "work");
	in_a();
	say_and_wait("ran A");

	for (int i = 0; i < 20000; i++) munmap(mmap(0, 1 << 20, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1 << 20);
	dlclose(library);
	void (*in_b)(void) = dlsym(dlopen(argv[2], RTLD_NOW), "work");
	if (in_b != in_a) return puts("B landed elsewhere"), 1;
	in_b();
	say_and_wait("ran B unseen");
	in_b();
	return 0;
}
