/* Arithmetic modulo q = 2^252 + c, on UMAAL, which takes one cycle whatever its operands.
 * Build with SEALTRAIL_EXTERNAL_SCALAR_KERNEL. */
#include "../../../core/common.h"
#include "../../../core/crypto/kernels.h"
#include "thumb2.h"

/* A word of a little-endian number, at any address. */
typedef uint32_t __attribute__((aligned(1), may_alias)) word;

#define LOW_28_BITS UINT32_C(0x0fffffff)
#define EACH_WORD(i) _Pragma("GCC unroll 8") for (unsigned i = 0; i < 8; i++)

static const uint32_t q[8] = {0x5cf5d3ed, 0x5812631a, 0xa2f79cd6, 0x14def9de, 0, 0, 0, 0x10000000};
static const uint32_t c[8] = {0x5cf5d3ed, 0x5812631a, 0xa2f79cd6, 0x14def9de};

/* Gives the low word of a b + addend + carry, and leaves the high word in `carry`. */
static inline __attribute__((always_inline)) uint32_t umaal(uint32_t a, uint32_t b, uint32_t addend, uint32_t *carry) {
    __asm__("umaal %0, %1, %2, %3" : "+r"(addend), "+r"(*carry) : "r"(a), "r"(b));
    return addend;
}

void st_scalar_add(uint8_t sum[32], const uint8_t term[32]) {
    uint32_t carry = 0;

    EACH_WORD(i) {
        const uint32_t addend = ((const word *)term)[i] & (i < 7 ? UINT32_MAX : LOW_28_BITS);
        ((word *)sum)[i] = umaal(addend, 1, ((word *)sum)[i], &carry);
    }
}

/* sum += factor * term, on eight words. Gives the ninth. */
static ST_NOINLINE uint32_t add_multiple(word *sum, const word *term, uint32_t factor) {
    uint32_t carry = 0;

    EACH_WORD(i) {
        sum[i] = umaal(term[i], factor, sum[i], &carry);
    }
    return carry;
}

/* difference = from - term, on eight words, as ~(~from + term). Gives the borrow. */
static ST_NOINLINE uint32_t subtract(word *difference, const word *from, const word *term) {
    uint32_t borrow = 0;

    EACH_WORD(i) {
        difference[i] = ~umaal(term[i], 1, ~from[i], &borrow);
    }
    return borrow;
}

/* sum += a * b, for a sum and an `a` of eight words. The sum grows by the words of b. */
static void add_product(uint32_t *sum, const word *a, const word *b, unsigned b_words) {
    for (unsigned i = 0; i < b_words; i++) {
        sum[8 + i] = add_multiple(sum + i, a, b[i]);
    }
}

/* Cuts a number at bit 252. The low part stays in the first eight words, and the high part follows it. */
static void split(uint32_t *number, unsigned high_words) {
#pragma GCC unroll 8
    for (unsigned i = 7 + high_words; i > 7; i--) {
        number[i] = number[i] << 4 | number[i - 1] >> 28;
    }
    number[7] &= LOW_28_BITS;
}

/* 2^252 = -c, so with   e y = P0 + 2^252 P1   and   c P1 + r + q - P0 = T0 + 2^252 T1,   s = T0 - c T1.
 * T1 < 8 c + 10, so c T1 < q, and one q at most brings s into range.
 * All locals are secret, and the scheme's wipe of the stack erases them. */
ST_NOINLINE void st_scalar_mulsub(uint8_t s[32], const uint8_t r[32], const uint8_t e[32], const uint8_t y[32]) {
    uint32_t p[16];
    uint32_t t[12];
    uint32_t c_t1[12];

    EACH_WORD(i) {
        p[i] = c_t1[i] = 0;
    }
    add_product(p, (const word *)y, (const word *)e, 8);
    split(p, 8);
    subtract(t, q, p);
    add_multiple(t, (const word *)r, 1);
    add_product(t, p + 8, c, 4);
    split(t, 4);
    add_product(c_t1, c, t + 8, 4);
    add_multiple((word *)s, q, subtract((word *)s, t, c_t1));
}
