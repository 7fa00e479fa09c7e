// The main thread exits, and another spins once it is told to.
#include <pthread.h>
#include "spin.h"

static pthread_t leader;

OWN_FRAME void left_behind(void) { SPIN(300); }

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
