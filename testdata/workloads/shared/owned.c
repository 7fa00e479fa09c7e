// Spins in a function whose name is given by -DWORK=name.
//
//	owned MS             at once
//	owned MS UID         as root, and then for as long again as that user
//	owned MS exec PROG…  becomes its effective user for good, and runs another program
//	owned MS stay        and then waits for a line
#include <string.h>
#include <sys/prctl.h>

#include "../native/spin.h"

OWN_FRAME void WORK(int ms) { SPIN(ms); }

int main(int argc, char **argv) {
	WORK(atoi(argv[1]));
	if (argc == 2) return 0;
	if (strcmp(argv[2], "exec") == 0) {
		if (setuid(geteuid()) == 0) execv(argv[3], argv + 3);
		return 1;
	}
	await_go();
	if (strcmp(argv[2], "stay") == 0) return 0;
	if (setgid(atoi(argv[2])) || setuid(atoi(argv[2])) || prctl(PR_SET_DUMPABLE, 1)) return 1;
	WORK(atoi(argv[1]));
	await_go();
	return 0;
}
