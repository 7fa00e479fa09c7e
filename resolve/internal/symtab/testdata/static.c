#include <string.h>

int calls_strlen(const char *s) { return strlen(s) + 1; }
int main(int argc, char **argv) { return calls_strlen(argv[0]); }
