/* The signer's inner functions, called alike on the host's portable C and on an AVR image. */
#ifndef KERNELS_TARGET_H
#define KERNELS_TARGET_H

#include "model.h"
#include "scheme.h"
#include "simulator.h"

typedef struct {
    simulator *sim; /* NULL for the host. */
    unsigned cases; /* How many random cases a property test can afford. */
} target;

extern target host;

/* `context` is the target. */
void run_permute(void *context, uint8_t state[40], uint8_t rounds);
void run_expand(const target *t, uint8_t suite, uint8_t out[96], uint8_t size, const uint8_t key[16],
                const uint8_t nonce[16]);

/* Hashes the message as three spans, cut at `first_cut` and `second_cut`. */
void run_digest(const target *t, uint8_t suite, uint8_t out[32], const uint8_t *bytes, size_t size, size_t first_cut,
                size_t second_cut);
void run_scalar_add(const target *t, uint8_t sum[32], const uint8_t term[32]);
void run_mulsub(const target *t, uint8_t s[32], const uint8_t r[32], const uint8_t e[32], const uint8_t y[32]);
bool run_self_test(const target *t);

/* A signer's secrets, and what the steps of the scheme make of them. */
typedef struct {
    uint8_t secret[ST_SECRET_ROOM];
    uint8_t keys[ST_KEYS_ROOM];
    sealtrail_one_time_key key;
    uint8_t signature[48];
} scheme_state;

/* On an AVR the state is the first thing in free RAM. */
void run_make_secret(const target *t, scheme_state *state, const model_device *device);
void run_open_epoch(const target *t, scheme_state *state, const sealtrail_identity *identity, uint32_t epoch);
void run_derive(const target *t, scheme_state *state, const sealtrail_identity *identity, uint32_t index);
void run_sign(const target *t, scheme_state *state, const sealtrail_identity *identity, const uint8_t *message,
              size_t size);

#endif
