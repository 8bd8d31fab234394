/* Arithmetic modulo q = 2^252 + c on the AVR. c has 125 bits. No branch depends on the numbers. */
#include "../../../core/crypto/select.h"

#if ST_AVR_KERNELS && ST_BUILT_IN_SCALAR_KERNEL

#include "calling.h"

/* The frame of st_scalar_mulsub: its arguments, then the 64-byte number V that it reduces. */
#define ARG_S 1
#define ARG_E 3
#define ARG_Y 5
#define PASSES 7
#define V 8
#define FRAME (V + 63)

/* The registers of multiply_rows, which has all 32 in use. */
#define FACTOR 2  /* 8 bytes */
#define WINDOW 10 /* 8 bytes, a ring */
#define HELD 18   /* three products */
#define DIGIT 24
#define LOW 25
#define ZERO 28
#define GROUPS 29

#define C_BYTES 0xed, 0xd3, 0xf5, 0x5c, 0x1a, 0x63, 0x12, 0x58, 0xd6, 0x9c, 0xf7, 0xa2, 0xde, 0xf9, 0xde, 0x14

#define RING(i) (WINDOW + ((i) & 7))

    .section .progmem.gcc_st_scalar, "a", @progbits
c_times_1:
    .byte C_BYTES
c_times_4:
    .byte 0xb4, 0x4f, 0xd7, 0x73, 0x69, 0x8c, 0x49, 0x60, 0x59, 0x73, 0xde, 0x8b, 0x7a, 0xe7, 0x7b, 0x53
/* -(2^128 c + 4 c)(2^128 - 1) - 1 mod q, plus 8 q so that it exceeds any r. */
correction:
    .byte 0x72, 0x01, 0x90, 0x23, 0xe6, 0x36, 0xf3, 0x57, 0x6d, 0x62, 0x0c, 0xb6, 0x6d, 0xcb, 0x49, 0xb9
    .byte 0x20, 0xe0, 0x9d, 0x0a, 0xee, 0x9d, 0xb7, 0xd4, 0x20, 0x33, 0xdc, 0xce, 0x75, 0xa6, 0x9c, 0x8c

.macro add_byte mask
    ld r18, X+
    .ifnb \mask
    andi r18, \mask
    .endif
    ld r19, Z
    adc r19, r18
    st Z+, r19
.endm

/* r24 sum, r22 term. DEC, ANDI and the branches leave the carry alone. */
    .section .text.st_scalar_add, "ax", @progbits
function st_scalar_add
    movw r30, r24
    movw r26, r22
    ldi r24, 3
    clc
1:  .rept 10
    add_byte
    .endr
    dec r24
    brne 1b
    add_byte
    add_byte 0x0f
    ret

.macro add_flash_byte mask
    lpm r18, Z+
    .ifnb \mask
    andi r18, \mask
    .endif
    ld r19, X
    adc r19, r18
    st X+, r19
.endm

/* The same for a term in the first 64 KiB of flash, where the linker puts constants. */
    .section .text.st_avr_scalar_add_flash, "ax", @progbits
function st_avr_scalar_add_flash
    movw r26, r24
    movw r30, r22
    clc
    .rept 31
    add_flash_byte
    .endr
    add_flash_byte 0x0f
    ret

    .section .text.st_scalar_mulsub, "ax", @progbits

/* MUL destroys the carry, so the products with every other byte of the factor, which do not overlap, are made first
 * and then added in one chain. The fourth stays in r0 and r1. */
.macro four_products first
    .irp k, 0, 2, 4
    mul DIGIT, FACTOR+\first+\k
    movw HELD+\k, r0
    .endr
    mul DIGIT, FACTOR+\first+6
.endm

/* window + byte at Z + digit * factor fits nine bytes. The lowest goes to Z, and its register takes the highest. */
.macro row i
    ld DIGIT, X+
    ld LOW, Z
    four_products 1
    add LOW, RING(\i)
    .irp k, 0, 1, 2, 3, 4, 5
    adc RING(\i + 1 + \k), HELD+\k
    .endr
    adc RING(\i + 7), r0
    mov RING(\i), r1
    adc RING(\i), ZERO

    four_products 0
    add LOW, HELD
    .irp k, 1, 2, 3, 4, 5
    adc RING(\i + \k), HELD+\k
    .endr
    adc RING(\i + 6), r0
    adc RING(\i + 7), r1
    adc RING(\i), ZERO
    st Z+, LOW
.endm

/* Adds FACTOR times the 8 * GROUPS bytes at X to as many bytes at Z, and leaves the 8 bytes above them in WINDOW. */
subroutine multiply_rows
    clr ZERO
    clr WINDOW
    clr WINDOW+1
    .irp k, 2, 4, 6
    movw WINDOW+\k, WINDOW
    .endr
1:  .irp i, 0, 1, 2, 3, 4, 5, 6, 7
    row \i
    .endr
    dec GROUPS
    breq 2f
    rjmp 1b
2:  ret

/* Adds 8 bytes of the constant at r24 times the 16 bytes at X to the 24 bytes at Z, with the carry that enters the
 * last 8 in the T flag, and the one that leaves them likewise. Keeps r24 + 8, X + 16 and Z + 24. */
subroutine fold_half
    movw r28, r30
    movw r30, r24
    .irp k, 0, 1, 2, 3, 4, 5, 6, 7
    lpm FACTOR+\k, Z+
    .endr
    push r30
    push r31
    movw r30, r28
    ldi GROUPS, 2
    rcall multiply_rows
    bld r0, 0
    lsr r0
    .irp k, 0, 1, 2, 3, 4, 5, 6, 7
    ld r0, Z
    adc r0, WINDOW+\k
    st Z+, r0
    .endr
    rol r0
    bst r0, 0
    pop r25
    pop r24
    ret

/* Shortens the 48 bytes at Z to 32. With H the 128 bits from bit 252 + t up, it takes away 2^(252 + t) H and adds
 * 2^t c (2^128 - 1 - H): the same mod q, but for a constant, and never negative.
 * r24 points to 2^t c, r22 is 2^(4 - t), and r23 masks the bits of byte 31 that stay. */
subroutine fold
    movw r26, r30
    adiw r26, 31
    ld r18, X
    and r23, r18
    st X+, r23
    mul r18, r22
    ldi r23, 4
1:  .rept 4
    mov r19, r1
    ld r18, X
    mul r18, r22
    or r19, r0
    com r19
    st X+, r19
    .endr
    dec r23
    brne 1b

    clt
    sbiw r26, 16
    rcall fold_half
    sbiw r26, 16
    sbiw r30, 16
    rjmp fold_half

/* With V = 2^252 h + v, N = (2^252 - 1 - v) + h c is s + 2^252 mod q, and less than 2^252 + 9 c.
 * So s = N - 2^252 if that is not negative, and N - 2^252 + q = N + c if it is. r2 to r17 hold N's low half. */
subroutine finish
    clr r21
    ldd r22, Y+V+31
    swap r22
    andi r22, 0x0f
    clr r19
    .set i, 0
    .irp c_byte, C_BYTES
    ldi r18, \c_byte
    mul r18, r22
    ldd 2+i, Y+V+i
    com 2+i
    add r0, r19 /* h <= 9, and for no such h and byte of c does this overflow */
    add 2+i, r0
    mov r19, r1
    adc r19, r21
    .set i, i + 1
    .endr

    /* In the high half, ~v + carry = ~(v - carry), so the frame keeps N's complement. */
    .rept 16
    ldd r18, Y+V+i
    .if i == 16
    sub r18, r19
    .elseif i == 31
    ori r18, 0xf0
    sbc r18, r21
    .else
    sbc r18, r21
    .endif
    std Y+V+i, r18
    .set i, i + 1
    .endr

    /* Bit 252 of that complement is set when c is to be added. */
    mov r22, r18
    swap r22
    lsr r22
    sbc r22, r22
    ori r18, 0xf0
    std Y+V+31, r18
    load_pair 26, ARG_S
    ldi r23, 0xff
    .set i, 0
    .irp c_byte, C_BYTES
    ldi r18, \c_byte
    and r18, r22
    .if i == 0
    add r18, 2
    .else
    adc r18, 2+i
    .endif
    st X+, r18
    .set i, i + 1
    .endr
    .rept 16
    ldd r18, Y+V+i
    eor r18, r23
    adc r18, r21
    st X+, r18
    .set i, i + 1
    .endr
    ret

.macro point_into_v pair, offset
    movw \pair, r28
    adiw \pair, V + \offset
.endm

/* r24 s, r22 r, r20 e, r18 y. V starts as e y - r + correction, and two folds make it 32 bytes of e y - r - 1. */
function st_scalar_mulsub
    enter FRAME
    store_pair ARG_S, 24
    store_pair ARG_E, 20
    store_pair ARG_Y, 18

    movw r26, r22
    load_address 30, correction
    adiw r28, V
    ldi r24, 8
    clc
1:  .rept 4
    lpm r18, Z+
    ld r19, X+
    sbc r18, r19
    st Y+, r18
    .endr
    dec r24
    brne 1b
    find_frame

    point_into_v 30, 0
    ldi r24, 4
next_pass:
    std Y+PASSES, r24
    load_pair 26, ARG_Y
    .irp k, 0, 1, 2, 3, 4, 5, 6, 7
    ld FACTOR+\k, X+
    .endr
    store_pair ARG_Y, 26
    load_pair 26, ARG_E
    ldi GROUPS, 4
    rcall multiply_rows
    .irp k, 0, 1, 2, 3, 4, 5, 6, 7
    std Z+\k, WINDOW+\k
    .endr
    sbiw r30, 24
    find_frame
    ldd r24, Y+PASSES
    dec r24
    brne next_pass

    point_into_v 30, 16 /* V < 2^508, t = 0 */
    load_address 24, c_times_1
    ldi r22, 16
    ldi r23, 0x0f
    rcall fold
    find_frame
    point_into_v 30, 0 /* V < 2^382, t = 2; it leaves V < 2^254 + 2^130 c < 10 * 2^252 */
    load_address 24, c_times_4
    ldi r22, 4
    ldi r23, 0x3f
    rcall fold
    find_frame

    rcall finish
    leave FRAME

#endif
