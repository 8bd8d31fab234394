/* The key schedules among which scheme.c chooses. Each does what scheme.h says of its namesake. */
#ifndef SEALTRAIL_SCHEME_SCHEDULES_H
#define SEALTRAIL_SCHEME_SCHEDULES_H

#include "common.h"
#include "crypto/select.h"
#include "scheme.h"

#include <string.h>

#define ST_HAS_ESEM (ST_HAS_SCHEME(SEALTRAIL_SCHEME_ESEM) || ST_HAS_SCHEME(SEALTRAIL_SCHEME_ESEM2))

/* These keep the uses of one key apart. */
enum {
    ST_PURPOSE_EPOCH = 1,
    ST_PURPOSE_ENTRY = 2,
    ST_PURPOSE_FIXED_KEY_ENTRY = 3,
    ST_PURPOSE_SELECTOR = 4,
    ST_PURPOSE_TABLE_ENTRY = 5,
    ST_PURPOSE_SELECTION_KEY = 6
};
enum { ST_NONCE_SHARE = 10, ST_NONCE_COUNTER = 11 };

/* 9 bytes of the device id | purpose | share | counter | 0, with the share at 1. */
static inline void st_first_nonce(uint8_t nonce[16], const sealtrail_identity *identity, uint8_t purpose,
                                  uint32_t counter) {
    memcpy(nonce, identity->device_id, 9);
    nonce[9] = purpose;
    nonce[ST_NONCE_SHARE] = 1;
    st_put32(nonce + ST_NONCE_COUNTER, counter);
    nonce[15] = 0;
}

/* x ^= a share's part. On an AVR a loop would cost half as much again, and wide C would leave the secret in registers
 * that the stack's wipe does not clear. */
static inline void st_add_to_x(uint8_t x[16], const uint8_t part[16]) {
#if ST_AVR_KERNELS
    /* No .rept: the compiler sizes its branches by counting these lines. */
#define ST_FOUR_TIMES(text) text text text text
    __asm__ volatile(ST_FOUR_TIMES(ST_FOUR_TIMES("ld r0, X+ \n ld r18, Z \n eor r0, r18 \n st Z+, r0 \n"))
                     : "+z"(x), "+x"(part)
                     :
                     : "r18", "memory");
#elif ST_THUMB2
    for (unsigned i = 0; i < 16; i += 4) {
        st_put32(x + i, st_get32(x + i) ^ st_get32(part + i));
    }
#else
    for (uint8_t i = 0; i < 16; i++) {
        x[i] ^= part[i];
    }
#endif
}

void st_flrsha_open_epoch(uint8_t *seeds, uint8_t *keys, const sealtrail_identity *identity, uint32_t epoch);
void st_flrsha_derive(sealtrail_one_time_key *key, uint8_t *keys, const sealtrail_identity *identity, uint32_t index);

void st_lrsha_open_epoch(const uint8_t *secret, uint8_t *keys, const sealtrail_identity *identity);
void st_lrsha_derive(sealtrail_one_time_key *key, const uint8_t *keys, const sealtrail_identity *identity,
                     uint32_t index);

/* Writes k after y. */
void st_esem_complete_secret(uint8_t *secret, const sealtrail_identity *identity);
void st_esem_open_epoch(const uint8_t *secret, uint8_t *keys, const sealtrail_identity *identity);
void st_esem_derive(sealtrail_one_time_key *key, const uint8_t *keys, const sealtrail_identity *identity,
                    uint32_t index);

#endif
