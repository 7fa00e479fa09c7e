// matmul [SECONDS] multiplies matrices in two ways for that much CPU time (default 1). Both do the same arithmetic,
// but by_columns strides through memory and by_rows does not, which is what a profile shows.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { N = 256 };

static double a[N][N], b[N][N], c[N][N];

__attribute__((noipa)) static void by_columns(void) {
	for (int j = 0; j < N; j++)
		for (int k = 0; k < N; k++)
			for (int i = 0; i < N; i++)
				c[i][j] += a[i][k] * b[k][j];
}

__attribute__((noipa)) static void by_rows(void) {
	for (int i = 0; i < N; i++)
		for (int k = 0; k < N; k++)
			for (int j = 0; j < N; j++)
				c[i][j] += a[i][k] * b[k][j];
}

__attribute__((noipa)) static double multiply(void) {
	memset(c, 0, sizeof c);
	by_columns();
	by_rows();
	return c[N - 1][N - 1];
}

int main(int argc, char **argv) {
	double seconds = argc > 1 ? atof(argv[1]) : 1;
	for (int i = 0; i < N; i++)
		for (int j = 0; j < N; j++)
			a[i][j] = b[i][j] = 1;
	do {
		if (multiply() != 2 * N) {
			fputs("matmul: wrong product\n", stderr);
			return 1;
		}
	} while ((double)clock() / CLOCKS_PER_SEC < seconds);
}
