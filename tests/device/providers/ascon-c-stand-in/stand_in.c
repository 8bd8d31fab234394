/* What the adapter calls of Ascon-C, on the tests' own model of Ascon. It checks the adapter, and not the library. */
#include "crypto_aead.h"
#include "model.h"
#include "permutations.h"
#include "word.h"

uint64_t LOADBYTES(const uint8_t *bytes, int count) {
    uint64_t word = 0;
    for (int i = 0; i < count; i++) {
        word |= (uint64_t)bytes[i] << 8 * i;
    }
    return word;
}

void STOREBYTES(uint8_t *bytes, uint64_t word, int count) {
    for (int i = 0; i < count; i++) {
        bytes[i] = (uint8_t)(word >> 8 * i);
    }
}

static void permute(ascon_state_t *state, uint8_t rounds) {
    uint8_t bytes[40];
    for (unsigned word = 0; word < 5; word++) {
        STOREBYTES(bytes + 8 * word, state->x[word], 8);
    }
    model_permute(NULL, bytes, rounds);
    for (unsigned word = 0; word < 5; word++) {
        state->x[word] = LOADBYTES(bytes + 8 * word, 8);
    }
}

#ifdef ASCON_INLINE_PERM
void P(ascon_state_t *state, int rounds) {
    permute(state, (uint8_t)rounds);
}
#else
void P12(ascon_state_t *state) {
    permute(state, 12);
}
#endif

int crypto_aead_encrypt(unsigned char *out, unsigned long long *out_size, const unsigned char *plain,
                        unsigned long long plain_size, const unsigned char *associated,
                        unsigned long long associated_size, const unsigned char *secret_nonce,
                        const unsigned char *nonce, const unsigned char *key) {
    (void)secret_nonce;
    model_encrypt((permutation){model_permute, NULL}, out, key, nonce, (byte_string){associated, associated_size},
                  (byte_string){plain, plain_size});
    *out_size = plain_size + 16;
    return 0;
}
