/* The Ascon permutation in 104 instructions a round, and the conversions to and from its form of the state.
 *
 * Each 64-bit word is held as its even bits e and its odd bits o, so that a rotation is one ROR on each half. Words 1
 * and 2 are held complemented, which absorbs the S-box's NOT. No branch and no address depends on the data. */
#include "thumb.h"

/* The S-box on one half of each word. Keccak's chi needs one spare register, since each step leaves the old value of
 * a word for the next step to destroy. Words 0 to 4 end in x2, x3, x4, x0 and spare. */
.macro SUBSTITUTE constant, x0, x1, x2, x3, x4, spare
    movs \spare, #\constant
    eors \x2, \spare
    eors \x0, \x4
    eors \x4, \x3
    eors \x2, \x1
    mvns \spare, \x0
    bics \spare, \x1
    eors \spare, \x4
    bics \x4, \x3
    eors \x4, \x2
    ands \x2, \x1
    eors \x2, \x0
    bics \x0, \spare
    eors \x0, \x3
    bics \x3, \x4
    eors \x3, \x1
    eors \x3, \x2
    eors \x2, \spare
    eors \x0, \x4
.endm

/* With z a rotation right by one bit, and the three amounts in registers:
 *     new_e = e + z^to_e (1 + z^gap) o,    o += z^to_o (1 + z^gap) e. */
.macro DIFFUSE_ODD_ROTATIONS new_e, e, o, gap, to_e, to_o
    movs \new_e, \o
    rors \new_e, \gap
    eors \new_e, \o
    rors \new_e, \to_e
    eors \new_e, \e
    rors \e, \to_o
    eors \o, \e
    rors \e, \gap
    eors \o, \e
.endm

/* Ten halves do not fit eight registers, so four or six wait on the stack, and move with one instruction.
 * Between rounds: r7 = e0, r5 = e1, r2 = e2, r0 = e3, r3 = e4, r6 = o3; on the stack o2, o0, o1, o4. */
.macro ROUND even_constant, odd_constant
    SUBSTITUTE \even_constant, r7, r5, r2, r0, r3, r1
    push {r2, r3, r7}                           /* e0, e2, e3; r0 = e1, r1 = e4 */
    add r2, sp, #12
    ldm r2, {r2-r5}
    SUBSTITUTE \odd_constant, r3, r4, r2, r6, r5, r7
    push {r2, r3, r5}                           /* o0, o3, o2; r6 = o1, r7 = o4 */

    movs r3, #11                                /* Word 1 rotates by 39 and 61. */
    movs r4, #19
    movs r5, #20
    DIFFUSE_ODD_ROTATIONS r2, r0, r6, r3, r4, r5
    movs r3, #15                                /* Word 4 rotates by 41 and 7. */
    movs r4, #21
    DIFFUSE_ODD_ROTATIONS r0, r1, r7, r3, r5, r4
    add r1, sp, #24
    stm r1!, {r0, r2, r6, r7}                   /* e4, e1, o1, o4 */
    pop {r0-r2, r4-r6}                          /* o0, o3, o2, e0, e2, e3 */

    movs r3, #14                                /* Word 0, by 28 and 19:  r7 = (1 + z^14) e + z^9 o */
    movs r7, r4                                 /*                        r4 = (1 + z^14) o + z^10 e */
    rors r7, r3
    eors r7, r4
    movs r3, #10
    rors r4, r3
    eors r4, r0
    movs r3, #9
    rors r0, r3
    eors r7, r0
    movs r3, #5
    rors r0, r3
    eors r4, r0

    movs r0, r6                                 /* Word 3, by 10 and 17:  r0 = (1 + z^5) e + z^8 o */
    rors r0, r3                                 /*                        r6 = (1 + z^5) o + z^9 e */
    eors r0, r6
    movs r3, #9
    rors r6, r3
    eors r6, r1
    movs r3, #5
    rors r1, r3
    eors r6, r1
    movs r3, #3
    rors r1, r3
    eors r0, r1

    movs r1, r2                                 /* Word 2, by 6 and 1:    r2 = (1 + z^3) e + o */
    rors r1, r3                                 /*                        r1 = (1 + z^3) o + z e */
    eors r1, r2
    eors r2, r5
    rors r5, r3
    eors r2, r5
    movs r3, #30
    rors r5, r3
    eors r1, r5

    pop {r3, r5}
    push {r1, r4}
.endm

/* void st_thumb_ascon_permute(uint32_t state[10], unsigned rounds), for 8 or 12 rounds. */
FUNCTION st_thumb_ascon_permute
    push {r0, r4-r7, lr}
    ldm r0!, {r4-r7}
    push {r4-r7}
    ldm r0, {r0, r2, r3, r5-r7}
    cmp r1, #8
    bne 1f
    b 2f
1:  ROUND 12, 12
    ROUND 9, 12
    ROUND 12, 9
    ROUND 9, 9
2:  ROUND 6, 12
    ROUND 3, 12
    ROUND 6, 9
    ROUND 3, 9
    ROUND 12, 6
    ROUND 9, 6
    ROUND 12, 3
    ROUND 9, 3
    ldr r1, [sp, #16]
    adds r1, #16
    stm r1!, {r0, r2, r3, r5-r7}
    pop {r0-r4}
    stm r4!, {r0-r3}
    pop {r4-r7, pc}

/* Exchanges the bits of r1 under the mask with the bits of r0 that stand `shift` higher. */
.macro EXCHANGE shift, mask
    ldr r3, =\mask
    lsrs r2, r0, #\shift
    eors r2, r1
    ands r2, r3
    eors r1, r2
    lsls r2, #\shift
    eors r0, r2
.endm

.macro GATHER word, first
    ldrb \word, [r3, #\first]
    .irp place, 1, 2, 3
    ldrb r2, [r3, #\first + 2 * \place]
    lsls r2, #8 * \place
    orrs \word, r2
    .endr
.endm

.macro SCATTER word, first
    strb \word, [r2, #\first]
    .irp place, 1, 2, 3
    lsrs \word, #8
    strb \word, [r2, #\first + 2 * \place]
    .endr
.endm

/* uint64_t st_thumb_ascon_split(const uint8_t bytes[8]): sorts bytes, then nibbles, pairs and bits, by parity. */
FUNCTION st_thumb_ascon_split
    movs r3, r0
    GATHER r0, 0
    GATHER r1, 1
    EXCHANGE 4, 0x0f0f0f0f
    EXCHANGE 2, 0x33333333
    EXCHANGE 1, 0x55555555
    bx lr
    .ltorg

/* void st_thumb_ascon_join(uint32_t even, uint32_t odd, uint8_t bytes[8]): the inverse. */
FUNCTION st_thumb_ascon_join
    mov ip, r2
    EXCHANGE 1, 0x55555555
    EXCHANGE 2, 0x33333333
    EXCHANGE 4, 0x0f0f0f0f
    mov r2, ip
    SCATTER r0, 0
    SCATTER r1, 1
    bx lr
    .ltorg
