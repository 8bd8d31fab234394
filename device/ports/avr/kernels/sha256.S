/* SHA-256's compression function on the AVR. */
#include "../../../core/crypto/select.h"

#if ST_AVR_KERNELS && ST_BUILT_IN_SHA256_KERNEL

#include "../../../core/crypto/sha256_constants.h"
#include "calling.h"

/* The 64 words of the schedule lie at the top of the stack, so that the rounds pop them and need no pointer.
 * Y then stands past them. a to d, and e to h, are rings of four words: a round overwrites d and h. */
#define SCHEDULE_BYTES 256
#define RING_A 1
#define RING_E 17
#define ARG_STATE 33
#define FRAME 34
#define SLOT(ring, i) (ring + 4 * ((i) & 3))

/* Words in registers, by their lowest. */
#define E 18
#define F 22
#define SPILL 26
#define ZERO 1

#define BYTE(word, i) ((word) + ((i) & 3))

    .section .progmem.gcc_st_sha256, "a", @progbits
constants:
    .long ST_SHA256_CONSTANTS

.macro load_word to, pointer, offset
    .irp i, 0, 1, 2, 3
    ldd \to+\i, \pointer+\offset+\i
    .endr
.endm

.macro store_word pointer, offset, from
    .irp i, 0, 1, 2, 3
    std \pointer+\offset+\i, \from+\i
    .endr
.endm

.macro copy_word to, from
    movw \to, \from
    movw \to+2, \from+2
.endm

.macro add_byte to, i, from
    .if \i == 0
    add \to, \from
    .else
    adc \to+\i, \from
    .endif
.endm

/* to += from >>> 8 * bytes */
.macro add_word to, from, bytes
    .irp i, 0, 1, 2, 3
    add_byte \to, \i, BYTE(\from, \i + \bytes)
    .endr
.endm

/* to ^= from >>> 8 * bytes */
.macro xor_word to, from, bytes
    .irp i, 0, 1, 2, 3
    eor \to+\i, BYTE(\from, \i + \bytes)
    .endr
.endm

.macro rotate_left word, bits
    .rept \bits
    lsl \word
    rol \word+1
    rol \word+2
    rol \word+3
    adc \word, ZERO
    .endr
.endm

/* SPILL must have been set to the word's low byte before the first of up to eight bits. */
.macro rotate_right word, bits
    .rept \bits
    lsr SPILL
    ror \word+3
    ror \word+2
    ror \word+1
    ror \word
    .endr
.endm

/* Round i mod 4. Comes with a, e, f and b ^ c in registers. Leaves the new a in `sum` and its b ^ c in `spare`. */
.macro round i, a, sum, b_xor_c, spare
    load_word \sum, Y, SLOT(RING_E, 3 - \i)
    .irp k, 0, 1, 2, 3
    pop r0
    add_byte \sum, \k, r0
    .endr
    .irp k, 0, 1, 2, 3
    lpm r0, Z+
    add_byte \sum, \k, r0
    .endr

    .irp k, 0, 1, 2, 3 /* Ch = g ^ (e & (f ^ g)) */
    ldd r0, Y+SLOT(RING_E, 2 - \i)+\k
    eor F+\k, r0
    and F+\k, E+\k
    eor F+\k, r0
    add_byte \sum, \k, F+\k
    .endr
    copy_word F, E

    copy_word \spare, E /* e>>>6 ^ e>>>25 ^ e>>>11 = (e<<<2 ^ e>>>17 ^ e>>>3) >>> 8 */
    rotate_left \spare, 2
    mov SPILL, E
    rotate_right E, 1
    xor_word \spare, E, 2
    rotate_right E, 2
    xor_word \spare, E, 0
    add_word \sum, \spare, 1

    load_word E, Y, SLOT(RING_A, 3 - \i)
    add_word E, \sum, 0
    store_word Y, SLOT(RING_E, 3 - \i), E

    copy_word \spare, \a /* Maj = b ^ ((a ^ b) & (b ^ c)) */
    .irp k, 0, 1, 2, 3
    ldd r0, Y+SLOT(RING_A, 1 - \i)+\k
    eor \spare+\k, r0
    and \b_xor_c+\k, \spare+\k
    eor \b_xor_c+\k, r0
    add_byte \sum, \k, \b_xor_c+\k
    .endr

    copy_word \b_xor_c, \a /* a>>>2 ^ a>>>22 ^ a>>>13 */
    mov SPILL, \a
    rotate_right \b_xor_c, 2
    rotate_left \a, 2
    xor_word \b_xor_c, \a, 3
    rotate_left \a, 1
    xor_word \b_xor_c, \a, 2
    add_word \sum, \b_xor_c, 0
    store_word Y, SLOT(RING_A, 3 - \i), \sum
.endm

/* Makes word t of the schedule out of `word`, which comes as word t - 16. `recent` comes as word t - 2, and leaves as
 * word t - 15 for the next step. Z comes at word t - 15 and moves on by one. */
.macro extend_schedule word, recent, sigma
    mov SPILL, \recent /* x>>>17 ^ x>>10 ^ x>>>19; `sigma` holds it rotated left by 16 */
    rotate_right \recent, 1
    copy_word \sigma, \recent
    rotate_right \recent, 1
    eor \sigma+2, \recent+1
    eor \sigma+3, \recent+2
    mov F, \recent+3
    andi F, 0x3f
    eor \sigma, F
    rotate_right \recent, 1
    xor_word \sigma, \recent, 0
    add_word \word, \sigma, 2

    .irp k, 0, 1, 2, 3
    ld \recent+\k, Z+
    .endr
    copy_word E, \recent /* x>>>7 ^ x>>>18 ^ x>>3; `sigma` holds it rotated left by 8 */
    copy_word \sigma, E
    rotate_left \sigma, 1
    mov SPILL, E
    rotate_right E, 2
    xor_word \sigma, E, 1
    andi E+3, 0x3f
    lsr E+3
    ror E+2
    ror E+1
    ror E
    xor_word \sigma, E, 3
    add_word \word, \sigma, 1

    load_word E, Z, 4*7
    add_word \word, E, 0
    store_word Z, 4*14, \word
.endm

/* r24 state, r22 block. */
    .section .text.st_sha256_compress, "ax", @progbits
function st_sha256_compress
    enter SCHEDULE_BYTES+FRAME
    movw r30, r28
    adiw r30, 1
    inc r29
    store_pair ARG_STATE, 24

    movw r26, r24
    .set offset, RING_A
    .rept 32
    ld r0, X+
    std Y+offset, r0
    .set offset, offset + 1
    .endr

    movw r26, r22
    ldi r24, 16
1:  .irp k, 3, 2, 1, 0
    ld E+\k, X+
    .endr
    .irp k, 0, 1, 2, 3
    st Z+, E+\k
    .endr
    dec r24
    brne 1b

    add_constant 30, -64
    load_word 2, Z, 0
    load_word 6, Z, 4*14
    load_word 10, Z, 4*15
    adiw r30, 4
    ldi r24, 48 / 3
2:  extend_schedule 2, 6, 14
    extend_schedule 6, 10, 14
    extend_schedule 10, 2, 14
    dec r24
    breq 3f
    rjmp 2b

3:  load_word 2, Y, SLOT(RING_A, 0)
    load_word 10, Y, SLOT(RING_A, 1)
    load_word 14, Y, SLOT(RING_A, 2)
    xor_word 10, 14, 0
    load_word E, Y, SLOT(RING_E, 0)
    load_word F, Y, SLOT(RING_E, 1)
    load_address 30, constants
4:  round 0, 2, 6, 10, 14
    round 1, 6, 2, 14, 10
    round 2, 2, 6, 10, 14
    round 3, 6, 2, 14, 10
    cpi r30, lo8(constants + 256)
    breq 5f
    rjmp 4b

5:  load_pair 30, ARG_STATE
    adiw r28, RING_A
    ldi r24, 8
6:  .irp k, 0, 1, 2, 3
    ld r0, Y+
    ld E+\k, Z
    add_byte E, \k, r0
    st Z+, E+\k
    .endr
    dec r24
    brne 6b
    leave FRAME-32-RING_A

#endif
