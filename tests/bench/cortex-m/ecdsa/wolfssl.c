#include "ecdsa.h"

#include <wolfssl/wolfcrypt/settings.h>

#include <wolfssl/wolfcrypt/ecc.h>

static WC_RNG rng;
static ecc_key key;
static mp_int r, s;

int ecdsa_load(const uint8_t private_key[32]) {
    return wc_InitRng(&rng) || wc_ecc_init(&key) || mp_init(&r) || mp_init(&s) ||
           wc_ecc_import_private_key_ex(private_key, 32, NULL, 0, &key, ECC_SECP256R1);
}

int ecdsa_sign(uint8_t signature[64], const uint8_t hash[32]) {
    return wc_ecc_sign_hash_ex(hash, 32, &rng, &key, &r, &s) || mp_to_unsigned_bin_len(&r, signature, 32) ||
           mp_to_unsigned_bin_len(&s, signature + 32, 32);
}
