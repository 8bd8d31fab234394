/* SHA-256's compression function, in 19 instructions a round. Build with SEALTRAIL_EXTERNAL_SHA256_KERNEL. */
#include "../../../core/crypto/sha256_constants.h"
#include "thumb2.h"

    .section .rodata.st_sha256_constants, "a", %progbits
    .balign 4
constants:
    .word ST_SHA256_CONSTANTS

/* Writes word t of the schedule at r0. `oldest` holds word t - 16, and `recent` word t - 2, which becomes word t.
 * `next` is left with word t - 15, the oldest of the next step. */
.macro EXTEND oldest, next, recent
    ldr \next, [r0, #-4 * 15]
    ldr r1, [r0, #-4 * 7]
    add \oldest, r1
    ror r1, \next, #7
    eor r1, r1, \next, ror #18
    eor r1, r1, \next, lsr #3
    add \oldest, r1
    ror r1, \recent, #17
    eor r1, r1, \recent, ror #19
    eor r1, r1, \recent, lsr #10
    adds \recent, \oldest, r1
    stm r0!, {\recent}
.endm

/* Takes its word of the schedule off the stack, and its constant from ip. `b_c` comes as b + c in GF(2), and `a_b` is
 * left as a + b, which is the next round's. */
.macro ROUND a, b, c, d, e, f, g, h, a_b, b_c
    pop {r0}
    ldr r1, [ip], #4
    add \h, r0
    add \h, r1
    eor r0, \e, \e, ror #5
    eor r0, r0, \e, ror #19
    add \h, \h, r0, ror #6
    eor r0, \f, \g
    and r0, \e
    eor r0, \g
    add \h, r0
    add \d, \h
    eor r0, \a, \a, ror #11
    eor r0, r0, \a, ror #20
    add \h, \h, r0, ror #2
    eor \a_b, \a, \b
    ands \b_c, \a_b
    eor \b_c, \b
    add \h, \b_c
.endm

.macro ADD_TO_STATE w, x, y, z
    ldm ip, {r0-r3}
    add r0, \w
    add r1, \x
    add r2, \y
    add r3, \z
    stm ip!, {r0-r3}
.endm

/* As kernels.h has it. */
FUNCTION st_sha256_compress
    push {r0, r4-r11, lr}
    mov ip, r0
    sub sp, #4 * 64
    mov r0, sp
    .rept 4
    .irp word, r2, r3, r4, r5
    ldr \word, [r1], #4
    rev \word, \word
    .endr
    stm r0!, {r2-r5}
    .endr

    ldr r2, [sp]
    add lr, sp, #4 * 64
1:  .rept 2
    EXTEND r2, r3, r4
    EXTEND r3, r2, r5
    .endr
    cmp r0, lr
    bne 1b

    ldm ip, {r4-r11}
    ldr ip, =constants
    add lr, ip, #4 * 64
    eor r3, r5, r6
2:  ROUND r4, r5, r6, r7, r8, r9, r10, r11, r2, r3
    ROUND r11, r4, r5, r6, r7, r8, r9, r10, r3, r2
    ROUND r10, r11, r4, r5, r6, r7, r8, r9, r2, r3
    ROUND r9, r10, r11, r4, r5, r6, r7, r8, r3, r2
    ROUND r8, r9, r10, r11, r4, r5, r6, r7, r2, r3
    ROUND r7, r8, r9, r10, r11, r4, r5, r6, r3, r2
    ROUND r6, r7, r8, r9, r10, r11, r4, r5, r2, r3
    ROUND r5, r6, r7, r8, r9, r10, r11, r4, r3, r2
    cmp ip, lr
    bne 2b

    ldr ip, [sp]
    ADD_TO_STATE r4, r5, r6, r7
    ADD_TO_STATE r8, r9, r10, r11
    pop {r0, r4-r11, pc}
    .ltorg
