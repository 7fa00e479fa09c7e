// Two threads take two locks in opposite orders, and a third waits for one of them in a frame of no fixed size.
// For each line of input, two more threads then switch as fast as they can for a while.
#include <alloca.h>
#include <pthread.h>

#include "../native/spin.h"

static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER, stock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t holding, turn;

OWN_FRAME void take(pthread_mutex_t *lock) {
	volatile char locals[200];
	locals[0] = 0;
	pthread_mutex_lock(lock);
	locals[1] = locals[0];
}

OWN_FRAME void *sell(void *unused) {
	take(&ledger);
	pthread_barrier_wait(&holding);
	take(&stock);
	return unused;
}

OWN_FRAME void *restock(void *unused) {
	take(&stock);
	pthread_barrier_wait(&holding);
	take(&ledger);
	return unused;
}

// Leaves the return address into decoy where a guess at audit's frame would find it.
OWN_FRAME void decoy(void *volatile *slots, int count) {
	for (int i = 0; i < count; i++) slots[i] = (char *)decoy + 8;
}

OWN_FRAME void *audit(void *count) {
	decoy(alloca((size_t)count * sizeof(void *)), (size_t)count);
	pthread_barrier_wait(&holding);
	pthread_mutex_lock(&ledger);
	return NULL;
}

OWN_FRAME void *chatter(void *unused) {
	for (int i = 0; i < 20000; i++) pthread_barrier_wait(&turn);
	return unused;
}

int main(void) {
	pthread_t thread;
	pthread_barrier_init(&holding, NULL, 4);
	pthread_barrier_init(&turn, NULL, 2);
	pthread_create(&thread, NULL, sell, NULL);
	pthread_create(&thread, NULL, restock, NULL);
	pthread_create(&thread, NULL, audit, (void *)64);
	pthread_barrier_wait(&holding);
	if (write(1, "ready\n", 6) != 6) return 1;
	for (int c; (c = getchar()) != EOF;) {
		pthread_create(&thread, NULL, chatter, NULL);
		chatter(NULL);
		pthread_join(thread, NULL);
		if (write(1, "calm\n", 5) != 5) return 1;
	}
	return 0;
}
