#include "ecdsa.h"

#include <uECC.h>

static const uint8_t *key;

static int fill(uint8_t *bytes, unsigned length) {
    return !cheap_bytes(bytes, length);
}

int ecdsa_load(const uint8_t private_key[32]) {
    key = private_key;
    uECC_set_rng(fill);
    return 0;
}

int ecdsa_sign(uint8_t signature[64], const uint8_t hash[32]) {
    return !uECC_sign(key, hash, 32, signature, uECC_secp256r1());
}
