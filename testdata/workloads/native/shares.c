// Self: heavy 50%, light 30%, middle 20%. Total: middle 50%.
#include "spin.h"

OWN_FRAME void heavy(void) { SPIN(250); }
OWN_FRAME void light(void) { SPIN(150); }
OWN_FRAME void middle(void) { SPIN(100); light(); NO_TAIL_CALL(); }

int main(void) {
	for (int i = 0; i < 3; i++) {
		heavy();
		middle();
	}
	return 0;
}
