#include "target.h"

#include "crypto/kernels.h"
#include "crypto/suite.h"

#define FIELD(at, name) (uint16_t)((at) + offsetof(scheme_state, name))
#define HALVES(number) (uint16_t)((number) >> 16), (uint16_t)(number)

target host = {NULL, 20000};

void run_permute(void *context, uint8_t state[40], uint8_t rounds) {
    simulator *sim = ((target *)context)->sim;
    if (!sim) {
        st_ascon_state aligned;
        memcpy(aligned.bytes, state, 40);
        st_ascon_permute(&aligned, rounds);
        memcpy(state, aligned.bytes, 40);
        return;
    }
    const uint16_t at = sim_put(sim, state, 40);
    sim_call(sim, "st_ascon_permute", at, rounds);
    sim_get(sim, state, at, 40);
}

void run_expand(const target *t, uint8_t suite, uint8_t out[96], uint8_t size, const uint8_t key[16],
                const uint8_t nonce[16]) {
    if (!t->sim) {
        st_expand(suite, out, size, key, nonce);
        return;
    }
    const uint16_t at = sim_put(t->sim, NULL, (size + 15u) / 16 * 16);
    sim_call(t->sim, suite == SEALTRAIL_SUITE_ASCON ? "st_ascon_expand" : "st_aes_expand", at, size,
             sim_put(t->sim, key, 16), sim_put(t->sim, nonce, 16));
    sim_get(t->sim, out, at, size);
}

void run_digest(const target *t, uint8_t suite, uint8_t out[32], const uint8_t *bytes, size_t size, size_t first_cut,
                size_t second_cut) {
    const st_span spans[3] = {{first_cut ? bytes : NULL, first_cut},
                              {bytes + first_cut, second_cut - first_cut},
                              {bytes + second_cut, size - second_cut}};
    if (!t->sim) {
        st_digest(suite, out, spans, 3);
        return;
    }
    uint8_t packed[12];
    for (size_t i = 0; i < 3; i++) {
        const uint16_t data = spans[i].data ? sim_put(t->sim, spans[i].data, spans[i].length) : 0;
        packed[4 * i] = (uint8_t)data;
        packed[4 * i + 1] = (uint8_t)(data >> 8);
        packed[4 * i + 2] = (uint8_t)spans[i].length;
        packed[4 * i + 3] = (uint8_t)(spans[i].length >> 8);
    }
    const uint16_t at = sim_put(t->sim, NULL, 32);
    sim_call(t->sim, suite == SEALTRAIL_SUITE_ASCON ? "st_ascon_digest" : "st_sha256_digest", at,
             sim_put(t->sim, packed, sizeof packed), 3);
    sim_get(t->sim, out, at, 32);
}

void run_scalar_add(const target *t, uint8_t sum[32], const uint8_t term[32]) {
    if (!t->sim) {
        st_scalar_add(sum, term);
        return;
    }
    const uint16_t at = sim_put(t->sim, sum, 32);
    sim_call(t->sim, "st_scalar_add", at, sim_put(t->sim, term, 32));
    sim_get(t->sim, sum, at, 32);
}

void run_mulsub(const target *t, uint8_t s[32], const uint8_t r[32], const uint8_t e[32], const uint8_t y[32]) {
    if (!t->sim) {
        st_scalar_mulsub(s, r, e, y);
        return;
    }
    const uint16_t at = sim_put(t->sim, NULL, 32);
    sim_call(t->sim, "st_scalar_mulsub", at, sim_put(t->sim, r, 32), sim_put(t->sim, e, 32), sim_put(t->sim, y, 32));
    sim_get(t->sim, s, at, 32);
}

bool run_self_test(const target *t) {
    return (t->sim ? sim_call(t->sim, "st_self_test", 0).result : st_self_test()) == 1;
}

void run_make_secret(const target *t, scheme_state *state, const model_device *device) {
    if (!t->sim) {
        st_scheme_make_secret(state->secret, (const uint8_t *)device->seeds, device->fixed_key, &device->identity);
        return;
    }
    const uint16_t at = sim_put(t->sim, state, sizeof *state);
    sim_call(t->sim, "st_scheme_make_secret", FIELD(at, secret), sim_put(t->sim, device->seeds, sizeof device->seeds),
             sim_put(t->sim, device->fixed_key, 32), sim_put(t->sim, &device->identity, sizeof device->identity));
    sim_get(t->sim, state, at, sizeof *state);
}

void run_open_epoch(const target *t, scheme_state *state, const sealtrail_identity *identity, uint32_t epoch) {
    if (!t->sim) {
        st_scheme_open_epoch(state->secret, state->keys, identity, epoch);
        return;
    }
    const uint16_t at = sim_put(t->sim, state, sizeof *state);
    sim_call(t->sim, "st_scheme_open_epoch", FIELD(at, secret), FIELD(at, keys),
             sim_put(t->sim, identity, sizeof *identity), HALVES(epoch));
    sim_get(t->sim, state, at, sizeof *state);
}

void run_derive(const target *t, scheme_state *state, const sealtrail_identity *identity, uint32_t index) {
    if (!t->sim) {
        st_scheme_derive(&state->key, state->keys, identity, index);
        return;
    }
    const uint16_t at = sim_put(t->sim, state, sizeof *state);
    sim_call(t->sim, "st_scheme_derive", FIELD(at, key), FIELD(at, keys), sim_put(t->sim, identity, sizeof *identity),
             HALVES(index));
    sim_get(t->sim, state, at, sizeof *state);
}

void run_sign(const target *t, scheme_state *state, const sealtrail_identity *identity, const uint8_t *message,
              size_t size) {
    const uint16_t length = (uint16_t)(size - 12);
    if (!t->sim) {
        st_scheme_sign(state->signature, &state->key, identity, message, message + 12, length);
        return;
    }
    const uint16_t at = sim_put(t->sim, state, sizeof *state);
    sim_call(t->sim, "st_scheme_sign", FIELD(at, signature), FIELD(at, key),
             sim_put(t->sim, identity, sizeof *identity), sim_put(t->sim, message, 12),
             sim_put(t->sim, message + 12, length), length);
    sim_get(t->sim, state, at, sizeof *state);
}
