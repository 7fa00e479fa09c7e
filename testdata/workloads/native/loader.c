// Loads each library in turn, calls its work, prints where that was, and unloads it.
// -u unlinks each library once it is loaded; -r goes round five times.
#include <dlfcn.h>
#include "spin.h"

int main(int argc, char **argv) {
	int unlinks = 0, rounds = 1;
	for (int c; (c = getopt(argc, argv, "ur")) != -1;) {
		if (c == 'u') unlinks = 1;
		if (c == 'r') rounds = 5;
	}
	while (rounds-- > 0) {
		for (int i = optind; i < argc; i++) {
			void *library = dlopen(argv[i], RTLD_NOW);
			if (!library) return fprintf(stderr, "%s\n", dlerror()), 1;
			if (unlinks) unlink(argv[i]);
			void (*work)(void) = dlsym(library, "work");
			work();
			printf("%p\n", (void *)work);
			dlclose(library);
		}
	}
	return 0;
}
