#include "vectors.h"

#include "common.h"
#include "crypto/suite.h"
#include "scheme.h"

#include <string.h>

typedef struct {
    uint8_t suite;
    uint32_t epoch_length;
    uint32_t index;
    const char *device_id;
    const char *seeds;
    const char *entry;
} vector;

static const vector vectors[] = {
#include "signing_vectors.inc"
};

static uint8_t nibble(char digit) {
    return (uint8_t)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
}

static size_t from_hex(uint8_t *bytes, size_t room, const char *hex) {
    size_t length = 0;

    for (; *hex && length < room; hex += 2) {
        bytes[length++] = (uint8_t)(nibble(hex[0]) << 4 | nibble(hex[1]));
    }
    return length;
}

static bool reproduces(const vector *wanted) {
    sealtrail_identity identity = {.scheme = SEALTRAIL_SCHEME_FLRSHA, .suite = wanted->suite};
    sealtrail_one_time_key key;
    uint8_t seeds[16 * 8], keys[16 * 8], entry[512], signature[ST_SIGNATURE_SIZE];

    from_hex(identity.device_id, sizeof identity.device_id, wanted->device_id);
    identity.shares = (uint8_t)(from_hex(seeds, sizeof seeds, wanted->seeds) / 16);
    const size_t signed_length = from_hex(entry, sizeof entry, wanted->entry) - sizeof signature;

    for (uint32_t epoch = 0; epoch <= wanted->index / wanted->epoch_length; epoch++) {
        st_scheme_open_epoch(seeds, keys, &identity, epoch);
    }
    for (uint32_t index = wanted->index - wanted->index % wanted->epoch_length; index <= wanted->index; index++) {
        st_scheme_derive(&key, keys, &identity, index);
    }
    st_scheme_sign(signature, &key, &identity, entry, entry + ST_HEADER_SIZE,
                   (uint16_t)(signed_length - ST_HEADER_SIZE));
    return memcmp(signature, entry + signed_length, sizeof signature) == 0;
}

vector_score sign_vectors(void) {
    vector_score score = {0, 0};

    for (size_t i = 0; i < sizeof vectors / sizeof *vectors; i++) {
        if (ST_HAS_SUITE(vectors[i].suite)) {
            const bool good = reproduces(&vectors[i]);
            score.reproduced += good;
            score.wrong += !good;
        }
    }
    return score;
}
