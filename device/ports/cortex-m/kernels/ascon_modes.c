/* The provider of the ascon suite for Thumb-1. The state keeps the permutation's form from first to last, so only input
 * and output are converted. Build with SEALTRAIL_EXTERNAL_ASCON_PROVIDER. */
#include "../../../core/common.h"
#include "../../../core/crypto/provider.h"

/* Where ascon_rounds.S wants the even and the odd bits of each word. */
enum { O2, O0, O1, O4, E3, E2, E4, E1, O3, E0, HALVES };

/* The form in which it holds words 1 and 2. */
#ifndef HELD
#define HELD(half) (~(half))
#endif

void st_thumb_ascon_permute(uint32_t state[HALVES], unsigned rounds);
uint64_t st_thumb_ascon_split(const uint8_t bytes[8]);
void st_thumb_ascon_join(uint32_t even, uint32_t odd, uint8_t bytes[8]);

#define EVEN(word) ((uint32_t)(word))
#define ODD(word) ((uint32_t)((word) >> 32))

/* The padding bit after `used` bytes of a word, which is an even bit. */
#define PADDING(used) (UINT32_C(1) << 4 * (used))

/* State and key are secret. They are locals, which the scheme's wipe of the stack erases with the rounds' spills. */
ST_NOINLINE void st_ascon_expand(uint8_t out[ST_EXPAND_ROOM], uint8_t length, const uint8_t key[16],
                                 const uint8_t nonce[16]) {
    uint32_t state[HALVES];
    const uint64_t key0 = st_thumb_ascon_split(key);
    const uint64_t key1 = st_thumb_ascon_split(key + 8);

    state[E0] = 0x00400201;
    state[O0] = 0x00008a00;
    state[E1] = HELD(EVEN(key0));
    state[O1] = HELD(ODD(key0));
    state[E2] = HELD(EVEN(key1));
    state[O2] = HELD(ODD(key1));
    uint64_t word = st_thumb_ascon_split(nonce);
    state[E3] = EVEN(word);
    state[O3] = ODD(word);
    word = st_thumb_ascon_split(nonce + 8);
    state[E4] = EVEN(word);
    state[O4] = ODD(word);
    st_thumb_ascon_permute(state, 12);
    state[E3] ^= EVEN(key0);
    state[O3] ^= ODD(key0);
    state[E4] ^= EVEN(key1);
    state[O4] ^= ODD(key1) ^ UINT32_C(0x80000000);

    /* With a plaintext of zeros, the ciphertext is the rate. The tag overwrites the excess of the last block. */
    unsigned left = length - 16u;
    for (;; left -= 16, out += 16) {
        st_thumb_ascon_join(state[E0], state[O0], out);
        st_thumb_ascon_join(HELD(state[E1]), HELD(state[O1]), out + 8);
        if (left < 16) {
            break;
        }
        st_thumb_ascon_permute(state, 8);
    }
    state[left < 8 ? E0 : E1] ^= PADDING(left % 8);

    state[E2] ^= EVEN(key0);
    state[O2] ^= ODD(key0);
    state[E3] ^= EVEN(key1);
    state[O3] ^= ODD(key1);
    st_thumb_ascon_permute(state, 12);
    st_thumb_ascon_join(state[E3] ^ EVEN(key0), state[O3] ^ ODD(key0), out + left);
    st_thumb_ascon_join(state[E4] ^ EVEN(key1), state[O4] ^ ODD(key1), out + left + 8);
}

static inline void absorb(uint32_t state[HALVES], const uint8_t block[8]) {
    const uint64_t word = st_thumb_ascon_split(block);

    state[E0] ^= EVEN(word);
    state[O0] ^= ODD(word);
    st_thumb_ascon_permute(state, 12);
}

/* `block` holds `used` bytes of earlier spans. Returns how many it holds after this one. */
static size_t absorb_span(uint32_t state[HALVES], uint8_t block[8], size_t used, const uint8_t *data, size_t left) {
    if (used > 0) {
        for (; used < 8 && left > 0; left--) {
            block[used++] = *data++;
        }
        if (used < 8) {
            return used;
        }
        absorb(state, block);
    }
    for (; left >= 8; left -= 8, data += 8) {
        absorb(state, data);
    }
    for (size_t i = 0; i < left; i++) {
        block[i] = data[i];
    }
    return left;
}

void st_ascon_digest(uint8_t out[32], const st_span *spans, uint8_t count) {
    /* After the initial permutation, which depends on no input. */
    uint32_t state[HALVES] = {
        [E0] = 0x56e696e1u,       [O0] = 0xb308e498u,       [E1] = HELD(0x990657dcu), [O1] = HELD(0x39c35509u),
        [E2] = HELD(0x2b5a9644u), [O2] = HELD(0xf46674e3u), [E3] = 0x6fe2f8b5u,       [O3] = 0x678c872du,
        [E4] = 0x4ea92b7bu,       [O4] = 0x32121896u};
    uint8_t block[8];
    size_t used = 0;

    for (const st_span *span = spans; span < spans + count; span++) {
        used = absorb_span(state, block, used, span->data, span->length);
    }
    block[used] = 0x01;
    while (++used < 8) {
        block[used] = 0;
    }
    absorb(state, block);
    for (unsigned done = 0; done < 24; done += 8) {
        st_thumb_ascon_join(state[E0], state[O0], out + done);
        st_thumb_ascon_permute(state, 12);
    }
    st_thumb_ascon_join(state[E0], state[O0], out + 24);
}
