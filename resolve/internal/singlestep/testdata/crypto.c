// OpenSSL's inner loops are assembly with tables that were written by hand.
#include <openssl/bn.h>
#include <openssl/evp.h>
#include <stdlib.h>

static unsigned char data[512], out[600];
static EVP_MD_CTX *digests[3];
static EVP_CIPHER_CTX *ciphers[4];
static BN_CTX *scratch;
static struct { BIGNUM *modulus, *base; BN_MONT_CTX *montgomery; } fields[2];
static BIGNUM *result;

static void turn(int kind) {
	int size;
	if (kind < 3) EVP_DigestUpdate(digests[kind], data, 128 << rand() % 2);
	else if (kind < 7) EVP_EncryptUpdate(ciphers[kind - 3], out, &size, data, 16 * (1 + rand() % 32));
	else BN_mod_mul_montgomery(result, fields[kind % 2].base, rand() % 2 ? result : fields[kind % 2].base, fields[kind % 2].montgomery, scratch);
	BN_copy(result, fields[0].base);
}

__attribute__((noinline)) void run(void) {
	for (;;) turn(rand() % 9);
}

int main(int argc, char **argv) {
	const EVP_MD *digest[] = {EVP_sha1(), EVP_sha256(), EVP_sha512()};
	const EVP_CIPHER *cipher[] = {EVP_aes_128_cbc(), EVP_aes_128_gcm(), EVP_aes_256_ctr(), EVP_chacha20_poly1305()};
	srand(atoi(argv[1]));
	for (int i = 0; i < 3; i++) EVP_DigestInit(digests[i] = EVP_MD_CTX_new(), digest[i]);
	for (int i = 0; i < 4; i++) EVP_EncryptInit(ciphers[i] = EVP_CIPHER_CTX_new(), cipher[i], data, data);
	scratch = BN_CTX_new(), result = BN_new();
	for (int i = 0; i < 2; i++) {
		int bits = i ? 1024 : 768;
		BN_rand(fields[i].modulus = BN_new(), bits, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ODD);
		BN_rand(fields[i].base = BN_new(), bits - 1, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY);
		BN_MONT_CTX_set(fields[i].montgomery = BN_MONT_CTX_new(), fields[i].modulus, scratch);
	}
	for (int i = 0; i < 90; i++) turn(i % 9); // binds the symbols
	run();
}
