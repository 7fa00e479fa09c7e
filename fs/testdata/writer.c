// writer FILE TEXT close|exit restart|plain: writes TEXT in one call, with handlers for several signals, and repeats
// the call after EINTR. It exits with the errno of a failed open, write or close.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static void handle(int signal) { (void)signal; }

int main(int argc, char **argv) {
	if (argc != 5)
		return EINVAL;
	struct sigaction action = {.sa_handler = handle, .sa_flags = strcmp(argv[4], "restart") == 0 ? SA_RESTART : 0};
	int handled[] = {SIGURG, SIGCHLD, SIGWINCH, SIGALRM, SIGUSR1, SIGINT};
	for (unsigned i = 0; i < sizeof handled / sizeof *handled; i++)
		sigaction(handled[i], &action, NULL);
	signal(SIGHUP, SIG_DFL); // under nohup it would be ignored
	int fd = open(argv[1], O_WRONLY);
	if (fd < 0)
		return errno;
	while (write(fd, argv[2], strlen(argv[2])) < 0)
		if (errno != EINTR)
			return errno;
	return strcmp(argv[3], "close") == 0 && close(fd) < 0 ? errno : 0;
}
