/* AES-128 in counter mode, in 49 instructions a round. Build with SEALTRAIL_EXTERNAL_AES_KERNEL.
 *
 * It looks secret bytes up in one table of 1 KiB. That takes constant time only where every word of the table is as
 * quick to read as any other. So the table is in RAM, away from the flash's cache and prefetch buffer, and this kernel
 * must not be used where a data cache covers that RAM, as on a Cortex-M7. */
#include "../../../core/crypto/aes_sbox.h"
#include "thumb2.h"

/* For each s of the S-box, the bytes s, s, 3s, 2s: a column of MixColumns, turned so that s itself comes first. */
    .section .data.st_aes128_table, "aw", %progbits
    .balign 4
table:
    .irp s, ST_AES_SBOX
    .set twice, (\s << 1) ^ (\s >> 7) * 0x11b
    .byte \s, \s, twice ^ \s, twice
    .endr

#define TABLE lr
#define KEYS ip

/* The frame: 11 round keys, the last one lowest; `out` and the blocks left; the counter's last column and `nonce`. */
#define KEYS_SIZE 176
#define OUT (KEYS_SIZE + 0)
#define COUNTER (KEYS_SIZE + 8)

/* r8 to r11 = the table's entries for row 0 of a, row 1 of b, row 2 of c and row 3 of d. Loads in a run overlap. */
.macro LOOK_UP load, a, b, c, d
    uxtb r8, \a
    uxtb r9, \b, ror #8
    uxtb r10, \c, ror #16
    lsr r11, \d, #24
    .irp entry, r8, r9, r10, r11
    \load \entry, [TABLE, \entry, lsl #2]
    .endr
.endm

.macro ADD_MIXED column, a, b, c, d
    LOOK_UP ldr, \a, \b, \c, \d
    eor \column, \column, r8, ror #24
    eor \column, \column, r9, ror #16
    eor \column, \column, r10, ror #8
    eor \column, r11
.endm

.macro ADD_UNMIXED column, a, b, c, d
    LOOK_UP ldrb, \a, \b, \c, \d
    eor \column, r8
    eor \column, \column, r9, lsl #8
    eor \column, \column, r10, lsl #16
    eor \column, \column, r11, lsl #24
.endm

/* From the columns a to d, into w to z. */
.macro ROUND add, w, x, y, z, a, b, c, d
    ldmdb KEYS!, {\w, \x, \y, \z}
    \add \w, \a, \b, \c, \d
    \add \x, \b, \c, \d, \a
    \add \y, \c, \d, \a, \b
    \add \z, \d, \a, \b, \c
.endm

/* As kernels.h has it. The round keys stay on the stack, for the scheme's wipe. */
FUNCTION st_aes128_ctr
    push {r4-r11, lr}
    ldr TABLE, =table
    ldr r4, [r2]
    ldr r5, [r2, #4]
    ldr r6, [r2, #8]
    ldr r7, [r2, #12]
    ldr r2, [r3, #12]
    push {r0-r3}
    push {r4-r7}

    movs r0, #1                                 /* The round constant. */
1:  ror r1, r7, #8
    ADD_UNMIXED r4, r1, r1, r1, r1
    eors r4, r0
    eors r5, r4
    eors r6, r5
    eors r7, r6
    push {r4-r7}
    lsls r0, #1
    cmp r0, #0x100
    it eq
    moveq r0, #0x1b
    cmp r0, #0x6c
    bne 1b

2:  ldrd r3, r2, [sp, #COUNTER]
    add r0, r3, #1 << 24
    str r0, [sp, #COUNTER]
    ldr r0, [r2]
    ldr r1, [r2, #4]
    ldr r2, [r2, #8]
    add KEYS, sp, #KEYS_SIZE
    ldmdb KEYS!, {r4-r7}
    eors r0, r4
    eors r1, r5
    eors r2, r6
    eors r3, r7
    b 4f
3:  ROUND ADD_MIXED, r0, r1, r2, r3, r4, r5, r6, r7
4:  ROUND ADD_MIXED, r4, r5, r6, r7, r0, r1, r2, r3
    add r8, sp, #16
    cmp r8, KEYS
    bne 3b
    ROUND ADD_UNMIXED, r0, r1, r2, r3, r4, r5, r6, r7

    ldrd r4, r5, [sp, #OUT]
    .irp column, r0, r1, r2, r3
    str \column, [r4], #4
    .endr
    subs r5, #1
    strd r4, r5, [sp, #OUT]
    bne 2b

    add sp, #KEYS_SIZE
    pop {r0-r11, pc}                            /* The arguments take the place of the last block. */
    .ltorg
