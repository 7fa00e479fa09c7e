// Frames of each shape: small, large, with a frame pointer, realigned, long, and a call through the PLT.
#include <alloca.h>

void use(void *);
void other(void);

int leaf(int n) { return n + 1; }
void small(void) { char bytes[40]; use(bytes); }
void large(void) { char bytes[4000]; use(bytes); }
void huge(void) { char bytes[100000]; use(bytes); }
void variable(int n) { use(alloca(n)); use(0); }
void realigned(int n, ...) { _Alignas(64) char bytes[64]; use(alloca(n)); use(bytes); }

#define TEN(x) x x x x x x x x x x
void lengthy(void *p) { TEN(TEN(use(p);)) other(); use(p); }
