/* CRC-32 on the AVR from 1 KiB of tables, at half the cycles of crc32.c. A look-up takes the same time at every index. */
#include "../../../core/crypto/select.h"

#if ST_AVR_KERNELS

#include "calling.h"

/* One byte of each of the 256 remainders. */
.macro table_page shift
    .set index, 0
    .rept 256
    .set value, index
    .rept 8
    .set value, ((value >> 1) & 0x7fffffff) ^ (0xedb88320 * (value & 1))
    .endr
    .byte (value >> \shift) & 0xff
    .set index, index + 1
    .endr
.endm

    .section .progmem.gcc_st_avr_crc, "a", @progbits
    .balign 256
remainders:
    .irp shift, 0, 8, 16, 24
    table_page \shift
    .endr

/* r22 to r25 the register, r20 bytes, r18 length. */
    .section .text.st_avr_crc_update, "ax", @progbits
function st_avr_crc_update
    movw r26, r20
    add r18, r20
    adc r19, r21
    rjmp 2f
1:  ld r30, X+
    eor r30, r22
    ldi r31, hi8(remainders)
    .irp k, 22, 23, 24
    lpm \k, Z
    eor \k, \k+1
    inc r31
    .endr
    lpm r25, Z
2:  cp r26, r18
    brne 1b
    cp r27, r19
    brne 1b
    ret

#endif
