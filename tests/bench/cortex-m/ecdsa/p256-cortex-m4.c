#include "ecdsa.h"

#include <p256-cortex-m4.h>

static uint32_t key[8];

int ecdsa_load(const uint8_t private_key[32]) {
    p256_convert_endianness(key, private_key, 32);
    return 0;
}

int ecdsa_sign(uint8_t signature[64], const uint8_t hash[32]) {
    uint32_t k[8], r[8], s[8];

    cheap_bytes((unsigned char *)k, sizeof k);
    if (!p256_sign(r, s, hash, 32, key, k)) {
        return 1;
    }
    p256_convert_endianness(signature, r, 32);
    p256_convert_endianness(signature + 32, s, 32);
    return 0;
}
