// aspid PID PROGRAM runs a program under a chosen process id.
#include <linux/sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include "spin.h"

int main(int argc, char **argv) {
	pid_t pid = atoi(argv[1]);
	struct clone_args args = {.exit_signal = SIGCHLD, .set_tid = (uintptr_t)&pid, .set_tid_size = 1};
	int status = 1;
	await_go();
	long child = syscall(SYS_clone3, &args, sizeof args);
	if (child == 0) return execv(argv[2], argv + 2);
	if (child < 0 || wait(&status) < 0) perror("aspid");
	return status != 0;
}
