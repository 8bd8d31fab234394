/* Holds the Thumb kernels to the portable C, on seeded inputs at every alignment. It reports counts of mismatches. */
#include "crypto/kernels.h"
#include "crypto/provider.h"
#include "meter.h"

#include <stdbool.h>
#include <string.h>

__typeof__(st_ascon_expand) portable_ascon_expand;
__typeof__(st_ascon_digest) portable_ascon_digest;
__typeof__(st_aes128_ctr) portable_aes128_ctr;
__typeof__(st_sha256_compress) portable_sha256_compress;
__typeof__(st_scalar_add) portable_scalar_add;
__typeof__(st_scalar_mulsub) portable_scalar_mulsub;

enum { ROOM = 104 };

static uint8_t input[3][ROOM] __attribute__((aligned(4)));
static uint8_t ours[ROOM] __attribute__((aligned(4)));
static uint8_t theirs[ROOM] __attribute__((aligned(4)));

static uint32_t below(uint32_t limit) {
    static uint32_t state = 2463534242;

    state ^= state << 13;
    state ^= state >> 17;
    state ^= state << 5;
    return (state >> 8) % limit;
}

static uint8_t *random_bytes(uint8_t room[ROOM]) {
    for (size_t i = 0; i < ROOM; i++) {
        room[i] = (uint8_t)below(256);
    }
    return room + below(4);
}

/* Mostly words of all zeros, all ones or of q, which is where carries run. */
static uint8_t *random_scalar(uint8_t room[ROOM], uint8_t top_mask) {
    static const uint32_t q[8] = {0x5cf5d3ed, 0x5812631a, 0xa2f79cd6, 0x14def9de, 0, 0, 0, 0x10000000};
    uint8_t *scalar = random_bytes(room);
    const uint32_t style = below(6);

    for (size_t i = 0; i < 8; i++) {
        const uint32_t words[4] = {0, UINT32_MAX, q[i], 1};
        const uint32_t choice = style < 3 && below(8) ? style : below(style == 5 ? 64 : 5);
        if (choice < 4) {
            memcpy(scalar + 4 * i, &words[choice], 4);
        }
    }
    scalar[31] &= top_mask;
    return scalar;
}

static bool expand_differs(uint32_t turn) {
    const uint8_t length = (uint8_t)(32 + turn % 65);
    const uint8_t *key = random_bytes(input[0]), *nonce = random_bytes(input[1]);
    uint8_t *out = random_bytes(ours);
    const size_t end = (length + 15u) / 16 * 16;
    const uint8_t beyond = out[end];

    st_ascon_expand(out, length, key, nonce);
    portable_ascon_expand(theirs, length, key, nonce);
    return memcmp(out, theirs, length) || out[end] != beyond;
}

static bool digest_differs(uint32_t turn) {
    st_span spans[3];

    for (size_t i = 0; i < 3; i++) {
        spans[i].length = below(turn % 2 ? 9 : 100);
        spans[i].data = spans[i].length ? random_bytes(input[i]) : NULL;
    }
    uint8_t *out = random_bytes(ours);
    st_ascon_digest(out, spans, 3);
    portable_ascon_digest(theirs, spans, 3);
    return memcmp(out, theirs, 32);
}

static bool add_differs(uint32_t turn) {
    const uint8_t *term = random_scalar(input[0], 0xff);
    uint8_t *sum = random_scalar(ours, turn % 2 ? 0x6f : 0x3f);

    memcpy(theirs, ours, ROOM);
    st_scalar_add(sum, term);
    portable_scalar_add(theirs + (sum - ours), term);
    return memcmp(ours, theirs, ROOM);
}

/* Every other r is e y plus a scalar near 0 or q, so that the result lands on the edges of the last reduction. */
static bool mulsub_differs(uint32_t turn) {
    static const uint8_t zero[32], one[32] = {1};
    uint8_t *r = random_scalar(input[0], 0x7f), *s = random_bytes(ours);
    const uint8_t *e = random_scalar(input[1], 0x0f), *y = random_scalar(input[2], 0x7f);

    if (turn % 2) {
        portable_scalar_mulsub(theirs, zero, e, y);
        portable_scalar_mulsub(s, r, one, theirs);
        memcpy(r, s, 32);
    }
    st_scalar_mulsub(s, r, e, y);
    portable_scalar_mulsub(theirs, r, e, y);
    return memcmp(s, theirs, 32);
}

#ifdef __thumb2__
static bool aes_differs(uint32_t turn) {
    const uint8_t blocks = (uint8_t)(1 + turn % 6);
    const uint8_t *key = random_bytes(input[0]);
    uint8_t *nonce = random_bytes(input[1]), *out = random_bytes(ours);

    nonce[15] = 0;
    memcpy(theirs, ours, ROOM);
    st_aes128_ctr(out, blocks, key, nonce);
    portable_aes128_ctr(theirs + (out - ours), blocks, key, nonce);
    return memcmp(ours, theirs, ROOM);
}

static bool sha256_differs(__attribute__((unused)) uint32_t turn) {
    const uint8_t *block = random_bytes(input[0]);
    uint32_t states[2][8];

    memcpy(states[0], random_bytes(input[1]), sizeof states[0]);
    memcpy(states[1], states[0], sizeof states[0]);
    st_sha256_compress(states[0], block);
    portable_sha256_compress(states[1], block);
    return memcmp(states[0], states[1], sizeof states[0]);
}
#else
static bool copy_or_fill_differs(uint32_t turn) {
    const uint8_t *from = random_bytes(input[0]);
    uint8_t *to = random_bytes(ours);
    const size_t start = (size_t)(to - ours), length = turn / 2 % 100;
    volatile uint8_t *expected = theirs;

    for (size_t i = 0; i < ROOM; i++) {
        expected[i] = i < start || i >= start + length ? ours[i] : from[turn % 2 ? i - start : 0];
    }
    const void *volatile returned = turn % 2 ? memcpy(to, from, length) : memset(to, (int8_t)from[0], length);
    return returned != to || memcmp(ours, theirs, ROOM);
}
#endif

static void check(const char *name, bool (*differs)(uint32_t), uint32_t turns) {
    uint32_t mismatches = 0;

    for (uint32_t turn = 0; turn < turns; turn++) {
        mismatches += differs(turn);
    }
    report_number(name, mismatches);
}

int main(void) {
    meter_open();
#ifdef __thumb2__
    check("aes", aes_differs, 600);
    check("sha256", sha256_differs, 600);
#else
    check("string", copy_or_fill_differs, 3000);
#endif
    check("expand", expand_differs, 650);
    check("digest", digest_differs, 1000);
    check("add", add_differs, 4000);
    check("mulsub", mulsub_differs, 4000);
    report_number("end", 0);
    return 0;
}
