#include "../spin.h"
#include "_cgo_export.h"

OWN_FRAME void before(void) { SPIN(100); }

OWN_FRAME void after(void) { SPIN(100); }

void calls_back(void) {
	before();
	calledBack();
	after();
	NO_TAIL_CALL();
}
