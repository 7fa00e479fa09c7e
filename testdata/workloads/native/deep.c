// Spins under 500 frames of a kilobyte each, in the main thread and then in another. One frame between has pages that
// are never touched.
#include <pthread.h>
#include "spin.h"

OWN_FRAME void leaf(void) { SPIN(400); }

OWN_FRAME void untouched(void) {
	volatile char room[40 << 10];
	room[0] = 0;
	leaf();
	NO_TAIL_CALL();
}

OWN_FRAME void descend(int depth) {
	volatile char room[1000];
	room[0] = 0;
	depth > 1 ? descend(depth - 1) : untouched();
	NO_TAIL_CALL();
}

void *thread(void *unused) {
	descend(500);
	return unused;
}

int main(void) {
	pthread_t other;
	pthread_attr_t large;
	await_go();
	descend(500);
	pthread_attr_init(&large);
	pthread_attr_setstacksize(&large, 1 << 20); // musl's default is too small
	return pthread_create(&other, &large, thread, NULL) || pthread_join(other, NULL);
}
