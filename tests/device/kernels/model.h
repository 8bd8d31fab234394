/* The four schemes from the specifications, sharing no code with the signer: a plain Ascon, OpenSSL's AES, and
 * libsodium's SHA-256 and ristretto255. The tests hold it to the published vectors. */
#ifndef KERNELS_MODEL_H
#define KERNELS_MODEL_H

#include "check.h"
#include "sealtrail.h"

/* The modes take the permutation as a parameter, so that the known answers can test a kernel through them. */
typedef struct {
    void (*apply)(void *context, uint8_t state[40], uint8_t rounds);
    void *context;
} permutation;

typedef struct {
    const uint8_t *bytes;
    size_t size;
} byte_string;

/* As in the vectors, and in the names of images. */
static inline const char *scheme_name(uint8_t scheme) {
    static const char *const names[] = {"flrsha", "lrsha", "esem", "esem2"};
    return names[scheme - 1];
}

void model_permute(void *unused, uint8_t state[40], uint8_t rounds);

/* Ascon-AEAD128: writes the ciphertext and then the tag. */
void model_encrypt(permutation p, uint8_t *out, const uint8_t key[16], const uint8_t nonce[16], byte_string associated,
                   byte_string plain);
void model_expand(uint8_t suite, uint8_t *out, size_t size, const uint8_t key[16], const uint8_t nonce[16]);
void model_digest(uint8_t suite, uint8_t out[32], const uint8_t *bytes, size_t size);
void model_mulsub(uint8_t s[32], const uint8_t r[32], const uint8_t e[32], const uint8_t y[32]);

/* While set, it is told of each secret that the model uses up: keys, cipher states, round keys and scalars. */
extern void (*model_spy)(const char *what, const uint8_t *bytes, size_t size);

typedef struct {
    sealtrail_identity identity;
    uint32_t epoch_length;
    uint32_t index; /* The next. */
    uint8_t seeds[8][16];
    uint8_t keys[8][16];
    uint8_t fixed_key[32]; /* y, in every scheme but FLRSHA. */
} model_device;

/* Each share's scalars, and the whole x. Only FLRSHA's shares have a y. */
typedef struct {
    uint8_t y[8][32];
    uint8_t r[8][32];
    uint8_t x[16];
} model_key;

/* Moves on to `index`, which must not lie behind, and then past it. */
model_key model_key_at(model_device *device, uint32_t index);

/* One entry of an ESEM table. Shares count from 0. */
void model_table_entry(const model_device *device, uint8_t entry[32], uint8_t share, uint32_t position);

/* Whether header | payload | x | s holds, at the index in its header, under R = s B + e Y. */
bool model_verifies(model_device *device, const uint8_t *entry, size_t size);

#endif
