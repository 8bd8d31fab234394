/* Seeded property tests: an AVR is held to the portable C on the host, and that to the model. */
#include "common.h"
#include "model.h"
#include "tests.h"

#include <sodium.h>
#include <zlib.h>

static const uint8_t order[32] = {0xed, 0xd3, 0xf5, 0x5c, 0x1a, 0x63, 0x12, 0x58,       0xd6,
                                  0x9c, 0xf7, 0xa2, 0xde, 0xf9, 0xde, 0x14, [31] = 0x10};

/* Runs of zeros, of ones and of random bytes, which make carries travel far. */
static void carry_prone(uint8_t *bytes, size_t size) {
    random_bytes(bytes, size);
    for (uint32_t runs = random_below(4); runs; runs--) {
        const uint32_t start = random_below((uint32_t)size);
        memset(bytes + start, random_below(3) ? 0xff : 0, 1 + random_below((uint32_t)size - start));
    }
}

static void the_permutation_matches_the_reference(target *t) {
    for (unsigned i = 0; i < t->cases / 4; i++) {
        uint8_t state[40], expected[40];
        const uint8_t rounds = i % 2 ? 8 : 12;
        carry_prone(state, 40);
        memcpy(expected, state, 40);
        run_permute(t, state, rounds);
        (t->sim ? run_permute : model_permute)(&host, expected, rounds);
        CHECK_SAME(state, expected, 40);
    }
}

static void expand_matches_the_reference_at_every_length(const target *t) {
    EACH_SUITE(suite) {
        for (unsigned i = 0; i < 81 + t->cases / 20; i++) {
            uint8_t key[16], nonce[16] = {0}, out[96], expected[96];
            const uint8_t size = (uint8_t)(16 + i % 81);
            carry_prone(key, 16);
            carry_prone(nonce, 15);
            run_expand(t, suite, out, size, key, nonce);
            if (t->sim) {
                run_expand(&host, suite, expected, size, key, nonce);
            } else {
                model_expand(suite, expected, size, key, nonce);
            }
            CHECK_SAME(out, expected, size);
        }
    }
}

static void check_digest(const target *t, uint8_t suite, size_t size) {
    static uint8_t message[28 + 65535];
    uint8_t out[32], expected[32];
    const size_t second_cut = size > 65535 ? 28 : random_below((uint32_t)size + 1);
    const size_t first_cut = random_below((uint32_t)second_cut + 1);

    random_bytes(message, size);
    run_digest(t, suite, out, message, size, first_cut, second_cut);
    if (t->sim) {
        run_digest(&host, suite, expected, message, size, 0, 0);
    } else {
        model_digest(suite, expected, message, size);
    }
    CHECK(memcmp(out, expected, 32) == 0, "%zu bytes cut at %zu and %zu", size, first_cut, second_cut);
}

static void the_digest_matches_the_reference_however_its_input_is_cut(const target *t) {
    static const size_t padding_edges[] = {0, 1, 7, 8, 9, 55, 56, 57, 63, 64, 65, 119, 120, 128, 255, 256, 600};
    EACH_SUITE(suite) {
        for (size_t i = 0; i < COUNT(padding_edges); i++) {
            check_digest(t, suite, padding_edges[i]);
        }
        for (unsigned i = 0; i < t->cases / 10; i++) {
            check_digest(t, suite, random_below(200));
        }
        if (!t->sim) {
            check_digest(t, suite, 28 + 65535);
        }
    }
}

static void sums_of_eight_clamped_terms_match_the_reference(const target *t) {
    for (unsigned i = 0; i < t->cases / 4; i++) {
        uint8_t sum[32] = {0}, expected[32] = {0}, term[32];
        for (unsigned share = 0; share < 8; share++) {
            carry_prone(term, 32);
            if (i == 0) {
                memset(term, 0xff, 32);
            }
            run_scalar_add(t, sum, term);
            term[31] &= 0x0f;
            sodium_add(expected, term, 32);
            CHECK_SAME(sum, expected, 32);
        }
    }
}

static bool mulsub_agrees(const target *t, const uint8_t r[32], const uint8_t e[32], const uint8_t y[32]) {
    uint8_t s[32], expected[32];
    run_mulsub(t, s, r, e, y);
    if (t->sim) {
        run_mulsub(&host, expected, r, e, y);
    } else {
        model_mulsub(expected, r, e, y);
    }
    return memcmp(s, expected, 32) == 0;
}

/* 0, q, 7q, 2^128, 2^252 and 2^255, each less one, as it is, and plus one; then cut to the bits that `mask` leaves. */
enum { EDGES = 18 };
static void edge(uint8_t number[32], unsigned which, uint8_t mask) {
    static const uint8_t one[32] = {1};
    const unsigned kind = which / 3;

    memset(number, 0, 32);
    for (unsigned i = 0; i < (kind == 1 ? 1 : kind == 2 ? 7 : 0); i++) {
        sodium_add(number, order, 32);
    }
    number[16] |= kind == 3 ? 0x01 : 0;
    number[31] |= kind == 4 ? 0x10 : kind == 5 ? 0x80 : 0;
    if (which % 3) {
        (which % 3 == 1 ? sodium_add : sodium_sub)(number, one, 32);
    }
    number[31] &= mask;
}

static void mulsub_matches_the_reference_on_edge_operands(const target *t) {
    for (unsigned i = 0; i < EDGES * EDGES * EDGES; i += t->sim ? (t->cases >= 1000 ? 5 : 29) : 1) {
        uint8_t r[32], e[32], y[32];
        edge(r, i % EDGES, 0x7f);
        edge(e, i / EDGES % EDGES, 0x0f);
        edge(y, i / EDGES / EDGES, 0x7f);
        CHECK(mulsub_agrees(t, r, e, y), "edge case %u", i);
    }
}

/* Random operands never give an s near 0, 2^252 or q, where the last reduction turns, so every other case chooses r to
 * put s at an edge or at a number full of carries. */
static bool mulsub_agrees_on_seeded_cases(const target *t) {
    for (unsigned i = 0; i < t->cases; i++) {
        uint8_t r[32], e[32], y[32];
        carry_prone(r, 32);
        carry_prone(e, 32);
        carry_prone(y, 32);
        r[31] &= 0x7f;
        e[31] &= 0x0f;
        y[31] &= 0x7f;
        if (i % 2) {
            uint8_t minus_e[32], s[32];
            memcpy(s, r, 32);
            if (i % 4 == 1) {
                edge(s, random_below(EDGES), 0x7f);
            }
            crypto_core_ristretto255_scalar_negate(minus_e, e);
            model_mulsub(r, s, minus_e, y);
        }
        if (!mulsub_agrees(t, r, e, y)) {
            return false;
        }
    }
    return true;
}

static void mulsub_matches_the_reference_on_long_carries_and_edge_results(const target *t) {
    CHECK(mulsub_agrees_on_seeded_cases(t), "s differs");
}

static void wipe_zeroes_exactly_what_it_is_given(const target *t) {
    static const uint8_t zeros[300];
    for (uint16_t size = 0; size <= sizeof zeros; size++) {
        uint8_t memory[sizeof zeros];
        const uint16_t at = sim_put(t->sim, NULL, size);
        sim_call(t->sim, "st_wipe", at, size);
        sim_get(t->sim, memory, at, size);
        CHECK_SAME(memory, zeros, size);
    }
}

/* The result comes back in r22 to r25. */
static void the_crc_with_tables_matches_zlib(const target *t) {
    static const uint16_t sizes[] = {0, 1, 255, 256, 257, 600};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        uint8_t bytes[600], got[4];
        random_bytes(bytes, sizeof bytes);
        sim_call(t->sim, "st_avr_crc_update", 0xffff, 0xffff, sim_put(t->sim, bytes, sizes[i]), sizes[i]);
        sim_get(t->sim, got, 22, 4);
        CHECK(~st_get32(got) == (uint32_t)crc32(0, bytes, sizes[i]), "%u bytes", sizes[i]);
    }
}

void test_properties(target *t) {
    RUN(the_permutation_matches_the_reference, t);
    RUN(expand_matches_the_reference_at_every_length, t);
    RUN(the_digest_matches_the_reference_however_its_input_is_cut, t);
    RUN(sums_of_eight_clamped_terms_match_the_reference, t);
    RUN(mulsub_matches_the_reference_on_edge_operands, t);
    RUN(mulsub_matches_the_reference_on_long_carries_and_edge_results, t);
    if (t->sim) {
        RUN(wipe_zeroes_exactly_what_it_is_given, t);
    }
    if (t->sim && t->cases >= 100) { /* The portable image has no assembly. */
        RUN(the_crc_with_tables_matches_zlib, t);
    }
}

/* ADC and ADD differ in one bit of the opcode. */
static void the_seeded_cases_catch_the_loss_of_any_one_carry_in_mulsub(const target *t) {
    uint8_t *flash = t->sim->avr->flash;
    const uint32_t end = sim_symbol(t->sim, "st_scalar_mulsub");
    unsigned carries = 0;

    for (uint32_t at = sim_symbol(t->sim, "multiply_rows"); at < end; at += 2) {
        if ((flash[at + 1] & 0xfc) == 0x1c) {
            flash[at + 1] ^= 0x10;
            random_restart();
            CHECK(!mulsub_agrees_on_seeded_cases(t), "no case needs the carry at 0x%x", at);
            flash[at + 1] ^= 0x10;
            carries++;
        }
    }
    CHECK(carries > 100, "found only %u carries", carries);
}

/* Turns the first EOR or ADC of each kernel into an OR. */
static void the_self_test_catches_a_fault_in_any_kernel(const target *t) {
    static const char *const kernels[] = {"ascon_rounds",       "st_ascon_digest", "st_aes128_ctr",
                                          "st_sha256_compress", "st_scalar_add",   "multiply_rows"};
    for (size_t i = 0; i < COUNT(kernels); i++) {
        uint8_t *code = t->sim->avr->flash + sim_symbol(t->sim, kernels[i]);
        while (((code[1] & 0xfc) != 0x24 && (code[1] & 0xfc) != 0x1c) || code[0] >> 4 == (code[0] & 15)) {
            code += 2;
        }
        const uint8_t original = code[1];
        code[1] = (uint8_t)(0x28 | (original & 3));
        CHECK(!run_self_test(t), "a fault in %s passes", kernels[i]);
        code[1] = original;
    }
}

void test_that_faults_are_caught(const target *t) {
    RUN(the_seeded_cases_catch_the_loss_of_any_one_carry_in_mulsub, t);
    RUN(the_self_test_catches_a_fault_in_any_kernel, t);
}
