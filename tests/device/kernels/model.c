#include "model.h"

#include <openssl/evp.h>
#include <sodium.h>

void (*model_spy)(const char *what, const uint8_t *bytes, size_t size);

static void spy(const char *what, const uint8_t *bytes, size_t size) {
    if (model_spy) {
        model_spy(what, bytes, size);
    }
}

static void xor_into(uint8_t *to, const uint8_t *from, size_t size) {
    for (size_t i = 0; i < size; i++) {
        to[i] ^= from[i];
    }
}

static void substitute(uint64_t x[5]) {
    static const uint8_t sbox[32] = {4,  11, 31, 20, 26, 21, 9,  2,  27, 5,  8, 18, 29, 3,  6,  28,
                                     30, 19, 7,  14, 0,  13, 17, 24, 16, 12, 1, 25, 22, 10, 15, 23};
    uint64_t y[5] = {0};
    for (unsigned bit = 0; bit < 64; bit++) {
        unsigned column = 0;
        for (unsigned i = 0; i < 5; i++) {
            column = column << 1 | (unsigned)(x[i] >> bit & 1);
        }
        for (unsigned i = 0; i < 5; i++) {
            y[i] |= (uint64_t)(sbox[column] >> (4 - i) & 1) << bit;
        }
    }
    memcpy(x, y, sizeof y);
}

void model_permute(void *unused, uint8_t state[40], uint8_t rounds) {
    static const unsigned turns[5][2] = {{19, 28}, {61, 39}, {1, 6}, {10, 17}, {7, 41}};
    uint64_t x[5] = {0};

    (void)unused;
    for (unsigned i = 0; i < 40; i++) {
        x[i / 8] |= (uint64_t)state[i] << i % 8 * 8;
    }
    for (unsigned round = 12u - rounds; round < 12; round++) {
        x[2] ^= (15 - round) << 4 | round;
        substitute(x);
        for (unsigned i = 0; i < 5; i++) {
            const unsigned a = turns[i][0], b = turns[i][1];
            x[i] ^= (x[i] >> a | x[i] << (64 - a)) ^ (x[i] >> b | x[i] << (64 - b));
        }
    }
    for (unsigned i = 0; i < 40; i++) {
        state[i] = (uint8_t)(x[i / 8] >> i % 8 * 8);
    }
}

/* Absorbs and pads, with no permutation after the last block. `out`, unless NULL, receives the ciphertext. */
static void absorb(permutation p, uint8_t state[40], size_t rate, uint8_t rounds, byte_string input, uint8_t *out) {
    for (size_t i = 0; i < input.size; i++) {
        state[i % rate] ^= input.bytes[i];
        if (out) {
            out[i] = state[i % rate];
        }
        if (i % rate == rate - 1) {
            p.apply(p.context, state, rounds);
        }
    }
    state[input.size % rate] ^= 1;
}

void model_encrypt(permutation p, uint8_t *out, const uint8_t key[16], const uint8_t nonce[16], byte_string associated,
                   byte_string plain) {
    uint8_t state[40] = {0x01, 0x00, 0x8c, 0x80, 0x00, 0x10};

    memcpy(state + 8, key, 16);
    memcpy(state + 24, nonce, 16);
    p.apply(p.context, state, 12);
    xor_into(state + 24, key, 16);
    if (associated.size) {
        absorb(p, state, 16, 8, associated, NULL);
        p.apply(p.context, state, 8);
    }
    state[39] ^= 0x80;
    absorb(p, state, 16, 8, plain, out);
    xor_into(state + 16, key, 16);
    p.apply(p.context, state, 12);
    memcpy(out + plain.size, state + 24, 16);
    xor_into(out + plain.size, key, 16);
}

/* The rate may become public as x, or be a key that is still live; the capacity never does. */
static void permute_and_spy(void *context, uint8_t state[40], uint8_t rounds) {
    model_permute(context, state, rounds);
    spy("Ascon's state", state + 16, 24);
}

static uint8_t times_two(uint8_t a) {
    return (uint8_t)(a << 1 ^ (a >> 7) * 0x1b);
}

/* 3 generates GF(2^8), so the inverse of 3^i is 3^(255 - i). */
static uint8_t aes_sbox(uint8_t a) {
    uint8_t powers[256] = {1};
    unsigned inverse = 0;
    for (unsigned i = 1; i < 256; i++) {
        powers[i] = powers[i - 1] ^ times_two(powers[i - 1]);
    }
    for (unsigned i = 0; i < 255; i++) {
        inverse = powers[i] == a ? powers[255 - i] * 0x101u : inverse;
    }
    return (uint8_t)(inverse ^ inverse >> 4 ^ inverse >> 5 ^ inverse >> 6 ^ inverse >> 7 ^ 0x63);
}

static void spy_on_round_keys(const uint8_t key[16]) {
    uint8_t keys[176];
    uint8_t constant = 1;

    memcpy(keys, key, 16);
    for (unsigned i = 16; i < sizeof keys; i++) {
        keys[i] = keys[i - 16] ^ (i % 16 < 4 ? aes_sbox(keys[i / 4 * 4 - 4 + (i + 1) % 4]) : keys[i - 4]);
        if (i % 16 == 0) {
            keys[i] ^= constant;
            constant = times_two(constant);
        }
    }
    spy("AES's round keys", keys + 16, sizeof keys - 16);
}

void model_expand(uint8_t suite, uint8_t *out, size_t size, const uint8_t key[16], const uint8_t nonce[16]) {
    static const uint8_t zeros[96];

    if (suite == SEALTRAIL_SUITE_ASCON) {
        const permutation p = {permute_and_spy, NULL};
        model_encrypt(p, out, key, nonce, (byte_string){NULL, 0}, (byte_string){zeros, size - 16});
        return;
    }
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    int written = 0;
    CHECK(EVP_EncryptInit_ex(cipher, EVP_aes_128_ctr(), NULL, key, nonce) &&
              EVP_EncryptUpdate(cipher, out, &written, zeros, (int)size),
          "OpenSSL failed");
    EVP_CIPHER_CTX_free(cipher);
    if (model_spy) {
        spy_on_round_keys(key);
    }
}

void model_digest(uint8_t suite, uint8_t out[32], const uint8_t *bytes, size_t size) {
    uint8_t state[40] = {0x02, 0x00, 0xcc, 0x00, 0x01, 0x08};

    if (suite != SEALTRAIL_SUITE_ASCON) {
        crypto_hash_sha256(out, bytes, size);
        return;
    }
    model_permute(NULL, state, 12);
    absorb((permutation){model_permute, NULL}, state, 8, 12, (byte_string){bytes, size}, NULL);
    for (unsigned i = 0; i < 32; i += 8) {
        model_permute(NULL, state, 12);
        memcpy(out + i, state, 8);
    }
}

static void reduce(uint8_t out[32], const uint8_t number[32]) {
    uint8_t wide[64] = {0};
    memcpy(wide, number, 32);
    crypto_core_ristretto255_scalar_reduce(out, wide);
}

void model_mulsub(uint8_t s[32], const uint8_t r[32], const uint8_t e[32], const uint8_t y[32]) {
    uint8_t reduced[32], product[32];
    reduce(reduced, y);
    crypto_core_ristretto255_scalar_mul(product, e, reduced);
    reduce(reduced, r);
    crypto_core_ristretto255_scalar_sub(s, reduced, product);
}

static void generate(const model_device *device, uint8_t *out, size_t size, const uint8_t key[16], uint8_t purpose,
                     uint8_t share, uint32_t counter) {
    uint8_t nonce[16] = {[9] = purpose, [10] = (uint8_t)(share + 1)};
    memcpy(nonce, device->identity.device_id, 9);
    for (unsigned i = 0; i < 4; i++) {
        nonce[11 + i] = (uint8_t)(counter >> 8 * i);
    }
    if (purpose <= 2) {
        spy(purpose == 1 ? "a used seed" : "a used key", key, 16);
    }
    model_expand(device->identity.suite, out, size, key, nonce);
}

static void open_epoch(model_device *device) {
    for (uint8_t l = 0; l < device->identity.shares; l++) {
        uint8_t o[32];
        generate(device, o, sizeof o, device->seeds[l], 1, l, device->index / device->epoch_length);
        memcpy(device->seeds[l], o, 16);
        memcpy(device->keys[l], o + 16, 16);
        spy("the next seed", o, 16);
    }
}

static model_key next_key(model_device *device) {
    model_key key = {0};

    if (device->index % device->epoch_length == 0) {
        open_epoch(device);
    }
    for (uint8_t l = 0; l < device->identity.shares; l++) {
        uint8_t o[95];
        generate(device, o, sizeof o, device->keys[l], 2, l, device->index);
        spy("a share's y and r", o, 64);
        memcpy(device->keys[l], o + 79, 16);
        o[79] = (uint8_t)((o[31] & 0xf0) + (o[63] >> 4));
        xor_into(key.x, o + 64, 16);
        o[31] &= 0x0f;
        o[63] &= 0x0f;
        memcpy(key.y[l], o, 32);
        memcpy(key.r[l], o + 32, 32);
    }
    device->index++;
    return key;
}

static model_key lrsha_key(const model_device *device, uint32_t index) {
    model_key key = {0};

    for (uint8_t l = 0; l < device->identity.shares; l++) {
        uint8_t o[48];
        generate(device, o, sizeof o, device->seeds[l], 3, l, index);
        spy("a share's r", o, 32);
        o[31] &= 0x0f;
        memcpy(key.r[l], o, 32);
        xor_into(key.x, o + 32, 16);
    }
    return key;
}

void model_table_entry(const model_device *device, uint8_t entry[32], uint8_t share, uint32_t position) {
    generate(device, entry, 32, device->seeds[share], 5, share, position);
    entry[31] &= 0x0f;
}

/* The share's part of r: Floyd's method picks v of its n entries. */
static void sum_chosen(const model_device *device, uint8_t sum[32], uint8_t share, uint32_t index,
                       const uint8_t x[16]) {
    const bool small = device->identity.scheme == SEALTRAIL_SCHEME_ESEM2;
    const uint32_t n = small ? 128 : 1024, v = small ? 40 : 18;
    uint8_t selection_key[16], nonce[16] = {0}, draws[80], entry[32];
    bool taken[1024] = {0};

    generate(device, selection_key, 16, device->seeds[share], 6, share, 0);
    memcpy(nonce, x, 11);
    for (unsigned i = 0; i < 4; i++) {
        nonce[11 + i] = (uint8_t)(index >> 8 * i);
    }
    model_expand(device->identity.suite, draws, 2 * v, selection_key, nonce);
    spy("ESEM's draws", draws, 2 * v);
    for (uint32_t i = 0; i < v; i++) {
        const uint32_t top = n - v + i, drawn = (draws[2 * i] + 256u * draws[2 * i + 1]) * (top + 1) / 65536;
        const uint32_t position = taken[drawn] ? top : drawn;
        taken[position] = true;
        model_table_entry(device, entry, share, position);
        spy("a table entry", entry, 32);
        crypto_core_ristretto255_scalar_add(sum, sum, entry);
    }
}

static model_key esem_key(const model_device *device, uint32_t index) {
    uint8_t message[17 + 32] = "sealtrail1/esem-x", hash[32];
    model_key key = {0};

    memcpy(message + 17, device->fixed_key, 32);
    model_digest(device->identity.suite, hash, message, sizeof message);
    generate(device, key.x, 16, hash, 4, UINT8_MAX /* numbered 0 */, index);
    for (uint8_t l = 0; l < device->identity.shares; l++) {
        sum_chosen(device, key.r[l], l, index, key.x);
    }
    return key;
}

model_key model_key_at(model_device *device, uint32_t index) {
    CHECK(index >= device->index, "index %u is used twice", index);
    if (device->identity.scheme != SEALTRAIL_SCHEME_FLRSHA) {
        device->index = index + 1;
        return device->identity.scheme == SEALTRAIL_SCHEME_LRSHA ? lrsha_key(device, index) : esem_key(device, index);
    }
    const uint32_t epoch_start = index - index % device->epoch_length;
    while (device->index < epoch_start) {
        if (device->index % device->epoch_length == 0) {
            open_epoch(device);
        }
        device->index += device->epoch_length - device->index % device->epoch_length;
    }
    while (device->index < index) {
        next_key(device);
    }
    return next_key(device);
}

/* The sum of the shares' commitments. */
static void commit(uint8_t sum[32], const uint8_t scalars[8][32], uint8_t shares) {
    uint8_t point[32];
    uint8_t plain_sum[32] = {0};

    memset(sum, 0, 32);
    for (uint8_t l = 0; l < shares; l++) {
        CHECK(crypto_scalarmult_ristretto255_base(point, scalars[l]) == 0 &&
                  crypto_core_ristretto255_add(sum, sum, point) == 0,
              "libsodium failed");
        sodium_add(plain_sum, scalars[l], 32);
    }
    spy("a one-time key", plain_sum, 32);
}

static void challenge(uint8_t e[32], uint8_t suite, const uint8_t *entry, size_t size) {
    uint8_t *message = malloc(size);
    CHECK(message, "out of memory");
    memcpy(message, entry + size - 48, 16);
    memcpy(message + 16, entry, size - 48);
    model_digest(suite, e, message, size - 32);
    e[31] &= 0x0f;
    free(message);
}

bool model_verifies(model_device *device, const uint8_t *entry, size_t size) {
    const uint8_t *s = entry + size - 32;
    const uint32_t index = entry[2] | (uint32_t)entry[3] << 8 | (uint32_t)entry[4] << 16 | (uint32_t)entry[5] << 24;
    const model_key key = model_key_at(device, index);
    uint8_t big_y[32], big_r[32], e[32], reduced[32], left[32], right[32];

    if (device->identity.scheme == SEALTRAIL_SCHEME_FLRSHA) {
        commit(big_y, key.y, device->identity.shares);
    } else {
        CHECK(crypto_scalarmult_ristretto255_base(big_y, device->fixed_key) == 0, "libsodium failed");
    }
    commit(big_r, key.r, device->identity.shares);
    challenge(e, device->identity.suite, entry, size);
    reduce(reduced, s);
    return memcmp(reduced, s, 32) == 0 && memcmp(key.x, s - 16, 16) == 0 &&
           crypto_scalarmult_ristretto255_base(left, s) == 0 && crypto_scalarmult_ristretto255(right, e, big_y) == 0 &&
           crypto_core_ristretto255_add(left, left, right) == 0 && memcmp(left, big_r, 32) == 0;
}
