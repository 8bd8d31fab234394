/* What the signer's files share: the build's modes, and little-endian integers. */
#ifndef SEALTRAIL_COMMON_H
#define SEALTRAIL_COMMON_H

#include "sealtrail.h"

/* Both fold to constants in a build for one mode, so that the other modes' code is never linked. */
#define ST_HAS_MODE(wanted) (SEALTRAIL_MODE == 0 || SEALTRAIL_MODE == (wanted))
#define ST_IN_MODE(signer, wanted) (SEALTRAIL_MODE == 0 ? (signer)->port->mode == (wanted) : SEALTRAIL_MODE == (wanted))

/* A sketch cannot give its libraries a setting. */
#if defined(ARDUINO) && !defined(SEALTRAIL_SELF_TEST)
#define SEALTRAIL_SELF_TEST
#endif

/* Keeps a function's large locals off the stack while its caller does something else. */
#ifdef __GNUC__
#define ST_NOINLINE __attribute__((noinline))
#else
#define ST_NOINLINE
#endif

/* The core reads a little-endian word from any address, and shifts an operand for nothing. */
#if defined(__thumb2__) && defined(__ARM_FEATURE_UNALIGNED) && !defined(__ARM_BIG_ENDIAN)
#define ST_THUMB2 1
#else
#define ST_THUMB2 0
#endif

#define ST_UNKNOWN_INDEX UINT32_C(0xffffffff)

enum { ST_ID_SIZE = 16, ST_HEADER_SIZE = 12, ST_SIGNATURE_SIZE = 48, ST_CRC_SIZE = 4 };
enum { ST_HEADER_FLAGS = 1, ST_HEADER_INDEX = 2, ST_HEADER_TIME = 6 };
enum { ST_CAUSE_FIRST_START, ST_CAUSE_ROLL_OVER, ST_CAUSE_RESTART, ST_CAUSE_RESTART_MAYBE_HIGH };

/* A signed entry, in the three pieces in which it is made. */
typedef struct {
    const uint8_t *header;
    const uint8_t *payload;
    const uint8_t *signature;
    uint16_t length;
} st_entry;

#if defined(__AVR__) || (ST_THUMB2 && defined(__GNUC__))
/* Little-endian and free of alignment. avr-gcc would spend some 40 instructions on the shifts. */
typedef uint32_t __attribute__((may_alias, aligned(1))) st_any_u32;
#define st_get32(bytes) (*(const st_any_u32 *)(bytes))
#define st_put32(bytes, value) (*(st_any_u32 *)(bytes) = (value))
#else
static inline uint32_t st_get32(const uint8_t *bytes) {
    return (uint32_t)bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

static inline void st_put32(uint8_t *bytes, uint32_t value) {
    for (uint8_t i = 0; i < 4; i++, value >>= 8) {
        bytes[i] = (uint8_t)value;
    }
}
#endif

/* The first failure sticks. From then on nothing is written or sent, so a caller may check once, at its end. */
static inline void st_halt(sealtrail_signer *signer, sealtrail_status status) {
    if (!signer->halted) {
        signer->halted = status;
    }
}

#endif
