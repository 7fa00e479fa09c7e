// Processes and threads that come and go. The first argument chooses how.
#define _GNU_SOURCE
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include "spin.h"

OWN_FRAME void inherited(void) { SPIN(300); }
OWN_FRAME void before_exec(void) { SPIN(200); }
OWN_FRAME void first_name(void) { SPIN(150); }
OWN_FRAME void second_name(void) { SPIN(150); }
OWN_FRAME void in_crowd(void) { SPIN(10); }

static void *renames(void *unused) {
	first_name();
	pthread_setname_np(pthread_self(), "renamed");
	second_name();
	return unused;
}

static void *crowds(void *unused) { in_crowd(); return unused; }

int main(int argc, char **argv) {
	pthread_t threads[200];
	if (strcmp(argv[1], "orphan") == 0) {
		await_go();
		if (fork() != 0) return 0;
		printf("%d\n", getpid());
		inherited();
	} else if (strcmp(argv[1], "exec") == 0) {
		await_go();
		before_exec();
		execv(argv[2], argv + 2);
		return 1;
	} else if (strcmp(argv[1], "rename") == 0) {
		pthread_create(&threads[0], NULL, renames, NULL);
		pthread_join(threads[0], NULL);
	} else if (strcmp(argv[1], "crowd") == 0) {
		await_go();
		for (int i = 0; i < 200; i++) pthread_create(&threads[i], NULL, crowds, NULL);
		for (int i = 0; i < 200; i++) pthread_join(threads[i], NULL);
	}
	return 0;
}
