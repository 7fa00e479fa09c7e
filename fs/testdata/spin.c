// For each line of input: burns 300 ms of CPU time in spin, then answers.
#include <stdio.h>
#include <time.h>

static volatile unsigned long sink;

__attribute__((noinline)) void spin(void) {
	for (clock_t end = clock() + CLOCKS_PER_SEC * 3 / 10; clock() < end;)
		for (int i = 0; i < 1000000; i++)
			sink += i;
}

int main(void) {
	char line[16];
	do {
		puts("ready");
		fflush(stdout);
	} while (fgets(line, sizeof line, stdin) && (spin(), 1));
}
