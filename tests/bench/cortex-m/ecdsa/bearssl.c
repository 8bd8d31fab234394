#include "ecdsa.h"

#include <bearssl.h>

static br_ec_private_key key = {.curve = BR_EC_secp256r1, .xlen = 32};

int ecdsa_load(const uint8_t private_key[32]) {
    key.x = (unsigned char *)private_key;
    return 0;
}

/* It has no randomised ECDSA, so this count includes the HMACs of RFC 6979. */
int ecdsa_sign(uint8_t signature[64], const uint8_t hash[32]) {
    return br_ecdsa_i15_sign_raw(&br_ec_p256_m15, &br_sha256_vtable, hash, &key, signature) != 64;
}
