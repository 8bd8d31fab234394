/* A byte at a time, with no table. The polynomial's highest terms are x^32 and x^26, so the eight bits b that leave the
 * register give the quotient q = b ^ b << 6. What comes in is q times the rest of the polynomial: q << (24 - k) for
 * each term x^k, with k in {26, 23, 22, 16, 12, 11, 10, 8, 7, 5, 4, 2, 1, 0}. Neighbours share u = q ^ q << 1. */
#include "crc32.h"

#if !ST_AVR_CRC

#if defined(__AVR_HAVE_MUL__) && !defined(SEALTRAIL_PORTABLE)

/* The same sum, on the register's bytes A to D. u is shifted on from one term to the next. */
static inline uint32_t add_byte(uint32_t crc, uint8_t q) {
    uint16_t u;

    /* clang-format off */
#define SHIFT_U "lsl %A[u] \n rol %B[u] \n"
#define ADD_U(low, high) "eor %" #low "[crc], %A[u] \n eor %" #high "[crc], %B[u] \n"
    __asm__("eor %[q], %A[crc] \n mul %[q], %[bit6] \n eor %[q], r0 \n"
            "mov %A[crc], %B[crc] \n mov %B[crc], %C[crc] \n mov %C[crc], %D[crc] \n"
            "mov %D[crc], %[q] \n eor %B[crc], %[q] \n"                          /* q << 24, q << 8 */
            "mul %[q], %[bit6] \n eor %B[crc], r0 \n eor %C[crc], r1 \n"         /* q << 14 */
            "eor %A[crc], r1 \n clr r1 \n"                                       /* q >> 2 */
            "mov %A[u], %[q] \n clr %B[u] \n" SHIFT_U "eor %A[u], %[q] \n"
            ADD_U(C, D)                                                          /* u << 16 */
            SHIFT_U ADD_U(A, B)                                                  /* u << 1 */
            SHIFT_U SHIFT_U ADD_U(C, D)                                          /* u << 19 */
            SHIFT_U ADD_U(B, C)                                                  /* u << 12 */
            SHIFT_U SHIFT_U ADD_U(C, D)                                          /* u << 22 */
            : [crc] "+&r"(crc), [q] "+&r"(q), [u] "=&r"(u)
            : [bit6] "r"((uint8_t)64));
    /* clang-format on */
    return crc;
}

#else

static inline uint32_t add_byte(uint32_t crc, uint8_t byte) {
    const uint32_t b = (crc ^ byte) & 0xff;
    const uint32_t q = (b ^ b << 6) & 0xff;
    const uint32_t u = q ^ q << 1;

    return crc >> 8 ^ q >> 2 ^ u << 1 ^ q << 8 ^ u << 12 ^ q << 14 ^ u << 16 ^ u << 19 ^ u << 22 ^ q << 24;
}

#endif

#if ST_THUMB2
/* The same for 32 bits b at once. The quotient is b times the polynomial's inverse modulo x^32. */
static inline uint32_t add_word(uint32_t crc, uint32_t word) {
    const uint32_t b = crc ^ word;
    const uint32_t q = b ^ b << 6 ^ b << 9 ^ b << 10 ^ b << 12 ^ b << 16 ^ b << 24 ^ b << 25 ^ b << 26 ^ b << 28 ^
                       b << 29 ^ b << 30 ^ b << 31;

    return q ^ q >> 1 ^ q >> 2 ^ q >> 4 ^ q >> 5 ^ q >> 7 ^ q >> 8 ^ q >> 10 ^ q >> 11 ^ q >> 12 ^ q >> 16 ^ q >> 22 ^
           q >> 23 ^ q >> 26;
}
#endif

uint32_t st_crc_update(uint32_t crc, const uint8_t *bytes, size_t length) {
#if ST_THUMB2
    for (; length >= 4; length -= 4, bytes += 4) {
        crc = add_word(crc, st_get32(bytes));
    }
#endif
    while (length--) {
        crc = add_byte(crc, *bytes++);
    }
    return crc;
}

#endif
