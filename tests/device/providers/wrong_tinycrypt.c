/* A tinycrypt that is wrong in one bit. Link with --wrap=tc_aes_encrypt. */
#include <tinycrypt/aes.h>

int __real_tc_aes_encrypt(uint8_t *out, const uint8_t *in, TCAesKeySched_t round_keys);

int __wrap_tc_aes_encrypt(uint8_t *out, const uint8_t *in, TCAesKeySched_t round_keys) {
    const int result = __real_tc_aes_encrypt(out, in, round_keys);

    out[7] ^= in[15] == 5;
    return result;
}
