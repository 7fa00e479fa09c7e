// Takes a step for each line of input: it spins, rewrites its argument "first", and execs itself with another.
#include <string.h>

#include "spin.h"

static void say_and_wait(const char *done) {
	char c;
	puts(done);
	fflush(stdout);
	while (read(0, &c, 1) == 1 && c != '\n') {}
}

int main(int argc, char **argv) {
	if (argc != 2) return 2;
	if (strcmp(argv[1], "first") != 0) {
		say_and_wait("execed");
		return 0;
	}
	await_go();
	SPIN(50);
	say_and_wait("spun");
	memcpy(argv[1], "later", 5);
	say_and_wait("renamed");
	execl(argv[0], argv[0], "third", (char *)NULL);
	return 1;
}
