/* The Ascon permutation in 54 instructions a round, and the conversions to and from its form of the state.
 *
 * Each 64-bit word is held as its even bits and its odd bits, so that every rotation rides on an EOR. The whole state
 * stays in registers. No branch and no address depends on the data. */
#include "thumb2.h"

/* In the order of the state in memory. */
#define O2 r2
#define O0 r3
#define O1 r4
#define O4 r5
#define E3 r6
#define E2 r7
#define E4 r8
#define E1 r9
#define O3 r10
#define E0 r11

/* The S-box on one half of each word: Keccak's chi between two affine layers. ORN complements words 2 and 3, and the
 * last step puts word 3 right again. */
.macro SUBSTITUTE constant, x0, x1, x2, x3, x4
    eor \x2, #\constant
    eor \x0, \x4
    eor \x4, \x3
    eor \x2, \x1
    bic r0, \x1, \x0
    orn r1, \x4, \x0
    bic ip, \x2, \x1
    eor \x0, ip
    bic ip, \x3, \x2
    eor \x1, ip
    orn ip, \x3, \x4
    eor \x2, ip
    eor \x3, r1
    eor \x4, r0
    eor \x1, \x0
    eor \x0, \x4
    eor \x3, \x2
.endm

.macro XOR_HALF to, base, half, bits
    .if \bits
    eor \to, \base, \half, ror #\bits
    .else
    eor \to, \base, \half
    .endif
.endm

/* to = base + (x rotated right by `bits`), on 64-bit words. An odd rotation exchanges the halves. */
.macro XOR_ROTATED to_e, to_o, base_e, base_o, x_e, x_o, bits
    .if \bits % 2
    XOR_HALF \to_e, \base_e, \x_o, (\bits/2)
    XOR_HALF \to_o, \base_o, \x_e, (\bits/2+1)
    .else
    XOR_HALF \to_e, \base_e, \x_e, (\bits/2)
    XOR_HALF \to_o, \base_o, \x_o, (\bits/2)
    .endif
.endm

/* With z a rotation right by one bit:  x += z^near (1 + z^(far - near)) x. */
.macro DIFFUSE e, o, near, far
    XOR_ROTATED r0, r1, \e, \o, \e, \o, (\far-\near)
    XOR_ROTATED \e, \o, \e, \o, r0, r1, \near
.endm

.macro ROUND even_constant, odd_constant
    SUBSTITUTE \even_constant, E0, E1, E2, E3, E4
    SUBSTITUTE \odd_constant, O0, O1, O2, O3, O4
    DIFFUSE E0, O0, 19, 28
    DIFFUSE E1, O1, 39, 61
    DIFFUSE E2, O2, 1, 6
    DIFFUSE E3, O3, 10, 17
    DIFFUSE E4, O4, 7, 41
.endm

/* void st_thumb_ascon_permute(uint32_t state[10], unsigned rounds), for 8 or 12 rounds. */
FUNCTION st_thumb_ascon_permute
    push {r0, r4-r11, lr}
    ldm r0, {r2-r11}
    cmp r1, #8
    beq 1f
    ROUND 12, 12
    ROUND 9, 12
    ROUND 12, 9
    ROUND 9, 9
1:  ROUND 6, 12
    ROUND 3, 12
    ROUND 6, 9
    ROUND 3, 9
    ROUND 12, 6
    ROUND 9, 6
    ROUND 12, 3
    ROUND 9, 3
    ldr ip, [sp]
    stm ip, {r2-r11}
    pop {r0, r4-r11, pc}

/* Exchanges the bits of r1 under the mask with the bits of r0 that stand `shift` higher. */
.macro EXCHANGE shift, mask
    eor r3, r1, r0, lsr #\shift
    and r3, #\mask
    eors r1, r3
    eor r0, r0, r3, lsl #\shift
.endm

/* uint64_t st_thumb_ascon_split(const uint8_t bytes[8]): sorts halfwords, then bytes and so on to bits, by parity. */
FUNCTION st_thumb_ascon_split
    ldr r2, [r0]
    ldr r3, [r0, #4]
    pkhbt r0, r2, r3, lsl #16
    pkhtb r1, r3, r2, asr #16
    EXCHANGE 8, 0x00ff00ff
    EXCHANGE 4, 0x0f0f0f0f
    EXCHANGE 2, 0x33333333
    EXCHANGE 1, 0x55555555
    bx lr

/* void st_thumb_ascon_join(uint32_t even, uint32_t odd, uint8_t bytes[8]): the inverse. */
FUNCTION st_thumb_ascon_join
    EXCHANGE 1, 0x55555555
    EXCHANGE 2, 0x33333333
    EXCHANGE 4, 0x0f0f0f0f
    EXCHANGE 8, 0x00ff00ff
    pkhbt r3, r0, r1, lsl #16
    pkhtb r1, r1, r0, asr #16
    str r3, [r2]
    str r1, [r2, #4]
    bx lr
