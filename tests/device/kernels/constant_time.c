/* Signs under Valgrind with the seeds and y marked as undefined, so that Memcheck reports any branch or address that
 * depends on them. With the argument "leak" it also looks up a secret in a table, which Memcheck must report. */
#include "scheme.h"

#include <stdio.h>
#include <string.h>
#include <valgrind/memcheck.h>

static uint8_t sign(uint8_t scheme, uint8_t suite) {
    const sealtrail_identity identity = {{7}, scheme, suite, 8};
    const uint8_t header[12] = {1, 6};
    uint8_t seeds[8 * 16] = {1, 2, 3}, y[32] = {4}, secret[ST_SECRET_ROOM], keys[ST_KEYS_ROOM], signature[48];
    sealtrail_one_time_key key;

    (void)VALGRIND_MAKE_MEM_UNDEFINED(seeds, sizeof seeds);
    (void)VALGRIND_MAKE_MEM_UNDEFINED(y, sizeof y);
    st_scheme_make_secret(secret, seeds, y, &identity);
    st_scheme_open_epoch(secret, keys, &identity, 0);
    st_scheme_derive(&key, keys, &identity, 0);
    st_scheme_sign(signature, &key, &identity, header, (const uint8_t *)"payload", 7);
    return signature[20];
}

int main(int argc, char **argv) {
    static volatile uint8_t table[256];
    uint8_t from_secrets = 0;

    for (uint8_t scheme = SEALTRAIL_SCHEME_FLRSHA; scheme <= SEALTRAIL_SCHEME_ESEM2; scheme++) {
        from_secrets ^= (uint8_t)(sign(scheme, SEALTRAIL_SUITE_ASCON) ^ sign(scheme, SEALTRAIL_SUITE_AES_SHA256));
    }
    if (!RUNNING_ON_VALGRIND) {
        fputs("This checks nothing unless it runs under Valgrind.\n", stderr);
        return 2;
    }
    if (argc > 1 && strcmp(argv[1], "leak") == 0) {
        table[0] = table[from_secrets];
    }
    return 0;
}
