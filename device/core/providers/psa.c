/* The aes-sha256 suite on the PSA Crypto API. Build with SEALTRAIL_EXTERNAL_AES_SHA256_PROVIDER.
 * Each call starts the library, which costs next to nothing once it runs, and needs one free volatile key slot. */
#include "../crypto/provider.h"
#include "../scheme.h"
#include "require.h"

#include <psa/crypto.h>

static bool import_key(psa_key_id_t *id, const uint8_t key[16]) {
    psa_key_attributes_t attributes = psa_key_attributes_init();

    psa_set_key_type(&attributes, PSA_KEY_TYPE_AES);
    psa_set_key_usage_flags(&attributes, PSA_KEY_USAGE_ENCRYPT);
    psa_set_key_algorithm(&attributes, PSA_ALG_CTR);
    return psa_import_key(&attributes, key, 16, id) == PSA_SUCCESS;
}

/* Whole blocks only, since a driver may hold back part of one until the operation finishes. */
static bool key_stream(uint8_t *out, size_t length, psa_key_id_t id, const uint8_t nonce[16]) {
    static const uint8_t zeros[ST_EXPAND_ROOM];
    psa_cipher_operation_t operation = psa_cipher_operation_init(); /* Secret. */
    size_t first = 0;
    size_t rest = 0;

    const bool good = psa_cipher_encrypt_setup(&operation, id, PSA_ALG_CTR) == PSA_SUCCESS &&
                      psa_cipher_set_iv(&operation, nonce, 16) == PSA_SUCCESS &&
                      psa_cipher_update(&operation, zeros, length, out, ST_EXPAND_ROOM, &first) == PSA_SUCCESS &&
                      psa_cipher_finish(&operation, out + first, ST_EXPAND_ROOM - first, &rest) == PSA_SUCCESS;
    psa_cipher_abort(&operation);
    st_wipe(&operation, sizeof operation);
    return good && first + rest == length;
}

void st_aes_expand(uint8_t out[ST_EXPAND_ROOM], uint8_t length, const uint8_t key[16], const uint8_t nonce[16]) {
    psa_key_id_t id = 0;
    const bool good = psa_crypto_init() == PSA_SUCCESS && import_key(&id, key) &&
                      key_stream(out, (length + 15u) / 16u * 16u, id, nonce);

    /* A key that outlived this call would undo forward security. To destroy the id 0 does nothing. */
    st_require(psa_destroy_key(id) == PSA_SUCCESS && good);
}

void st_sha256_digest(uint8_t out[32], const st_span *spans, uint8_t count) {
    psa_hash_operation_t operation = psa_hash_operation_init();
    size_t length = 0;
    bool good = psa_crypto_init() == PSA_SUCCESS && psa_hash_setup(&operation, PSA_ALG_SHA_256) == PSA_SUCCESS;

    for (; good && count > 0; count--, spans++) {
        good = !spans->length || psa_hash_update(&operation, spans->data, spans->length) == PSA_SUCCESS;
    }
    good = good && psa_hash_finish(&operation, out, 32, &length) == PSA_SUCCESS;
    psa_hash_abort(&operation);
    st_require(good && length == 32);
}
