/* The ascon suite on Ascon-C. Build with SEALTRAIL_EXTERNAL_ASCON_PROVIDER and with the sources of one folder under its
 * crypto_aead/asconaead128/. That folder and its tests/ go on the include path.
 *
 * Ascon-C leaves its state on the stack, where the scheme's wipe erases it. */
#include "../crypto/ascon_constants.h"
#include "../crypto/provider.h"
#include "require.h"

#include <api.h>
#include <crypto_aead.h>
#include <permutations.h>
#include <word.h>

#if ASCON_AEAD_RATE != 16
#error "this is not Ascon-AEAD128 of NIST SP 800-232; use crypto_aead/asconaead128/ of Ascon-C 1.3 or later"
#endif

/* The reference folder alone has no config.h, and no P. */
#ifdef ASCON_INLINE_PERM
#define PERMUTE(state) P(state, 12)
#else
#define PERMUTE(state) P12(state)
#endif

void st_ascon_expand(uint8_t out[ST_EXPAND_ROOM], uint8_t length, const uint8_t key[16], const uint8_t nonce[16]) {
    static const uint8_t zeros[ST_EXPAND_ROOM - 16];
    unsigned long long written = 0;

    const int failed = crypto_aead_encrypt(out, &written, zeros, length - 16u, zeros, 0, NULL, nonce, key);
    st_require(!failed && written == length);
}

static void permute(ascon_state_t *state) {
    PERMUTE(state);
}

static void absorb(ascon_state_t *state, const uint8_t block[8]) {
    state->x[0] ^= LOADBYTES(block, 8);
    permute(state);
}

/* Ascon-C's own hash wants its input in one piece, so the sponge is here and the permutation is theirs. */
void st_ascon_digest(uint8_t out[32], const st_span *spans, uint8_t count) {
    static const uint8_t start[40] = {ST_ASCON_HASH_START};
    ascon_state_t state;
    uint8_t block[8];
    unsigned used = 0;

    for (unsigned word = 0; word < 5; word++) {
        state.x[word] = LOADBYTES(start + 8 * word, 8);
    }
    for (; count > 0; count--, spans++) {
        for (size_t i = 0; i < spans->length; i++) {
            block[used] = spans->data[i];
            used = (used + 1) % 8;
            if (used == 0) {
                absorb(&state, block);
            }
        }
    }
    for (unsigned i = used; i < 8; i++) {
        block[i] = i == used;
    }
    absorb(&state, block);
    for (unsigned done = 0; done < 24; done += 8) {
        STOREBYTES(out + done, state.x[0], 8);
        permute(&state);
    }
    STOREBYTES(out + 24, state.x[0], 8);
}
