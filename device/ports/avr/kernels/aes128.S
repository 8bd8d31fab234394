/* AES-128 in counter mode on the AVR. The core has no cache, so a table look-up takes the same time at every index. */
#include "../../../core/crypto/aes_sbox.h"
#include "../../../core/crypto/select.h"

#if ST_AVR_KERNELS && ST_BUILT_IN_AES_KERNEL

#include "calling.h"

/* The frame. Counter blocks differ in their last byte, which reaches one column in round 1 and four bytes of round 2's
 * substitution: what it does not reach is computed once and kept. */
#define ROUND_1 1 /* rows 0 to 2 of column 0, before MixColumns */
#define ROUND_2 4 /* the state before MixColumns */
#define KEYS 20   /* 11 round keys */
#define FRAME (KEYS + 175)

/* The state's byte in column c and row r. MixColumns leaves rows 0 and 1 swapped, and rows 2 and 3. */
#define AT(c, r) (2 + 4 * ((c) & 3) + (r))
#define MIXED(c, r) AT(c, (r) ^ 1)

#define ROUND_CONSTANT 21
#define LAST_ROUND 21 /* Y's low byte once it has moved on by ten keys */
#define BLOCKS 22
#define COUNTER 23

/* Each table fills a 256-byte page, so r31 picks the table and r30 is the index. */
    .section .progmem.gcc_st_aes128, "a", @progbits
    .balign 256
sbox:
    .byte ST_AES_SBOX
doubles: /* in GF(2^8) */
    .set value, 0
    .rept 256
    .byte (value << 1) ^ ((value >> 7) * 0x11b)
    .set value, value + 1
    .endr

/* AddRoundKey, SubBytes and ShiftRows for one byte, with the round key at Y+key. */
.macro substitute_to to, key, c, r
    ldd r30, Y+\key+4*\c+\r
    eor r30, MIXED(\c, \r)
    lpm \to, Z
.endm

.macro substitute key, c, r
    substitute_to AT(\c - \r, \r), \key, \c, \r
.endm

/* The bytes move along two cycles of eight; in this order each lands in the register that the one before has left. */
.macro substitute_all key
    ldi r31, hi8(sbox)
    substitute_to r0, \key, 0, 0
    substitute \key, 1, 1
    substitute \key, 1, 0
    substitute \key, 2, 1
    substitute \key, 2, 0
    substitute \key, 3, 1
    substitute \key, 3, 0
    substitute \key, 0, 1
    mov AT(0, 0), r0
    substitute_to r0, \key, 0, 2
    substitute \key, 3, 3
    substitute \key, 1, 2
    substitute \key, 0, 3
    substitute \key, 2, 2
    substitute \key, 1, 3
    substitute \key, 3, 2
    substitute \key, 2, 3
    mov AT(2, 2), r0
.endm

.macro double_sum to, first, second
    mov r30, \first
    eor r30, \second
    lpm \to, Z
.endm

/* With u = a0 + a1, v = a2 + a3 and w = a1 + a2, the rows become
 * a1 + v + 2u,   a0 + v + 2w,   a3 + u + 2v,   a2 + u + 2u + 2v + 2w. */
.macro mix_column c
    double_sum r18, AT(\c, 1), AT(\c, 2)
    double_sum r1, AT(\c, 2), AT(\c, 3)
    eor AT(\c, 0), r30
    eor AT(\c, 1), r30
    double_sum r0, AT(\c, 0), AT(\c, 1)
    eor AT(\c, 2), r30
    eor AT(\c, 3), r30
    eor AT(\c, 1), r0
    eor AT(\c, 0), r18
    eor AT(\c, 3), r1
    eor AT(\c, 2), r0
    eor AT(\c, 2), r1
    eor AT(\c, 2), r18
.endm

.macro mix_all
    ldi r31, hi8(doubles)
    .irp c, 0, 1, 2, 3
    mix_column \c
    .endr
.endm

.macro each_byte action
    .irp c, 0, 1, 2, 3
    .irp r, 0, 1, 2, 3
    \action \c, \r
    .endr
    .endr
.endm

.macro read_key c, r
    ld AT(\c, \r), Z+
    st X+, AT(\c, \r)
.endm

.macro next_key c, r
    .if \c == 0
    mov r30, AT(3, (\r + 1) & 3)
    lpm r0, Z
    eor AT(0, \r), r0
    .else
    eor AT(\c, \r), AT(\c - 1, \r)
    .endif
    st X+, AT(\c, \r)
.endm

.macro read_nonce c, r
    ld MIXED(\c, \r), Z+
.endm

/* Column 0 shifts to the four places where c + r = 0 mod 4. */
.macro keep_round_2 c, r
    .if (\c + \r) & 3
    std Y+ROUND_2+4*\c+\r, AT(\c, \r)
    .endif
.endm

.macro recall_round_2 c, r
    .if (\c + \r) & 3
    ldd AT(\c, \r), Y+ROUND_2+4*\c+\r
    .endif
.endm

.macro write_output c, r
    ldd r0, Y+KEYS+4*\c+\r
    eor r0, AT(\c, \r)
    st X+, r0
.endm

/* r24 out, r22 blocks, r20 key, r18 nonce. */
    .section .text.st_aes128_ctr, "ax", @progbits
function st_aes128_ctr
    enter FRAME
    movw r26, r28
    adiw r26, KEYS
    movw r30, r20
    each_byte read_key
    ldi r31, hi8(sbox)
    ldi ROUND_CONSTANT, 1
schedule:
    eor AT(0, 0), ROUND_CONSTANT
    each_byte next_key
    lsl ROUND_CONSTANT
    brcc 1f
    ldi ROUND_CONSTANT, 0x1b
1:  cpi ROUND_CONSTANT, 0x6c
    brne schedule

    movw r30, r18
    each_byte read_nonce
    substitute_all KEYS
    .irp r, 0, 1, 2
    std Y+ROUND_1+\r, AT(0, \r)
    .endr
    mix_all
    substitute_all KEYS+16
    each_byte keep_round_2

    movw r26, r24
    clr COUNTER
    mov LAST_ROUND, r28
    subi LAST_ROUND, -160
next_block:
    .irp r, 0, 1, 2
    ldd AT(0, \r), Y+ROUND_1+\r
    .endr
    ldd r30, Y+KEYS+15
    eor r30, COUNTER
    lpm AT(0, 3), Z
    ldi r31, hi8(doubles)
    mix_column 0
    ldi r31, hi8(sbox)
    .irp r, 1, 2, 3, 0
    substitute KEYS+16, 0, \r
    .endr
    each_byte recall_round_2
    adiw r28, 32

next_round:
    mix_all
    substitute_all KEYS
    adiw r28, 16
    cpse r28, LAST_ROUND
    rjmp next_round

    each_byte write_output
    add_constant 28, -160
    inc COUNTER
    cpse COUNTER, BLOCKS
    rjmp next_block
    leave FRAME

#endif
