// A library whose hot function is static, and lies right after an exported one.
#include "spin.h"

static void hidden(void);
OWN_FRAME void work(void) { hidden(); NO_TAIL_CALL(); }
OWN_FRAME static void hidden(void) { SPIN(300); }
