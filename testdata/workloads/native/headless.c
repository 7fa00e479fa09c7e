// The main thread exits, and another spins once it is told to. With JOINED it is the other way round.
#include <pthread.h>
#include "spin.h"

OWN_FRAME void left_behind(void) { SPIN(300); }

#ifdef JOINED
static void *worker(void *unused) { await_go(); return unused; }

int main(void) {
	pthread_t thread;
	pthread_create(&thread, NULL, worker, NULL);
	pthread_join(thread, NULL);
	puts("joined");
	fflush(stdout);
	await_go();
	left_behind();
}
#else
static pthread_t leader;

static void *worker(void *unused) {
	pthread_join(leader, NULL);
	await_go();
	left_behind();
	return unused;
}

int main(void) {
	pthread_t thread;
	leader = pthread_self();
	pthread_create(&thread, NULL, worker, NULL);
	pthread_exit(NULL);
}
#endif
