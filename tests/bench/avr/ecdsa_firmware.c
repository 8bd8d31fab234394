/* micro-ecc's ECDSA on P-256, for the simulator to call. */
#include <string.h>
#include <uECC.h>

static const uint8_t *next_random;

/* The simulator supplies the random bytes, so that drawing them costs next to nothing. */
static int take_random(uint8_t *bytes, unsigned length) {
    memcpy(bytes, next_random, length);
    next_random += length;
    return 1;
}

int sign(uint8_t signature[64], const uint8_t key[32], const uint8_t hash[32], const uint8_t *random) {
    next_random = random;
    uECC_set_rng(take_random);
    return uECC_sign(key, hash, 32, signature, uECC_secp256r1());
}

__attribute__((noinline, noreturn)) void idle(void) {
    for (;;) {
    }
}

int main(void) {
    idle();
}
