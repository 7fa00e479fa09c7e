// GMP's inner loops are assembly with no unwind tables.
#include <gmp.h>
#include <stdlib.h>

static mpz_t a, b, c, d;
static gmp_randstate_t state;

static void turn(int kind) {
	mpz_urandomb(a, state, 64 + rand() % 1500);
	mpz_urandomb(b, state, 64 + rand() % 700);
	mpz_setbit(b, 0);
	switch (kind) {
	case 0: mpz_mul(c, a, b); break;
	case 1: mpz_mul(c, a, a); break;
	case 2: mpz_tdiv_qr(c, d, a, b); break;
	case 3: mpz_gcd_ui(c, a, 1 + rand()); break;
	case 4: mpz_add(c, a, b); mpz_mul_2exp(c, c, 7); break;
	default: mpz_powm_ui(c, a, 3, b);
	}
}

__attribute__((noinline)) void run(void) {
	for (;;) turn(rand() % 6);
}

int main(int argc, char **argv) {
	srand(atoi(argv[1]));
	mpz_inits(a, b, c, d, NULL);
	gmp_randinit_lc_2exp_size(state, 64);
	for (int i = 0; i < 60; i++) turn(i % 6); // binds the symbols
	run();
}
