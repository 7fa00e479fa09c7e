// Four threads share two locks for the seconds given. The one around the log is held through a slow write.
#include <pthread.h>

#include "../native/spin.h"

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER, count_lock = PTHREAD_MUTEX_INITIALIZER;
static long requests;

OWN_FRAME void append_log(void) {
	pthread_mutex_lock(&log_lock);
	usleep(2000);
	pthread_mutex_unlock(&log_lock);
	NO_TAIL_CALL();
}

OWN_FRAME void count_request(void) {
	pthread_mutex_lock(&count_lock);
	requests++;
	pthread_mutex_unlock(&count_lock);
	NO_TAIL_CALL();
}

OWN_FRAME void *serve(void *unused) {
	for (;;) {
		count_request();
		append_log();
	}
	return unused;
}

int main(int argc, char **argv) {
	pthread_t thread;
	for (int i = 0; i < 4; i++) pthread_create(&thread, NULL, serve, NULL);
	sleep(atoi(argv[argc - 1]));
	return 0;
}
