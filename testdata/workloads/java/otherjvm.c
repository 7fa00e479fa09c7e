// Stands in for the JVMs that are not HotSpot. Built as a library, it is any of OpenJ9's.
//
//	otherjvm SECONDS [LIBRARY…]
//
// With libraries it loads them and burns CPU time in generated code, as OpenJ9 does. With none it burns it in its own,
// and with -DNATIVE_IMAGE has the section by which GraalVM's native images are known.
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#ifdef NATIVE_IMAGE
__attribute__((section(".svm_heap"), used)) static char heap[64] = {1};
#endif

static void count_down(long n) {
	for (volatile long i = n; i > 0; i--) {}
}

int main(int argc, char **argv) {
	void (*work)(long) = count_down;
	for (int i = 2; i < argc; i++)
		if (!dlopen(argv[i], RTLD_NOW))
			return 1;
	if (argc > 2) {
		static const char code[] = "\x48\xff\xcf\x75\xfb\xc3"; // dec rdi; jnz back; ret
		work = memcpy(mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), code, sizeof code);
	}
	while (clock() < atof(argv[1]) * CLOCKS_PER_SEC)
		work(1000000);
}
