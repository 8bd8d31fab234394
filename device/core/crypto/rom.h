/* Constant tables. An AVR would copy them to its scarce RAM, so there they stay in flash. */
#ifndef SEALTRAIL_CRYPTO_ROM_H
#define SEALTRAIL_CRYPTO_ROM_H

#ifdef __AVR__
#include <avr/pgmspace.h>
/* `lpm` reaches the first 64 KiB, which an application's own PROGMEM may fill. The linker puts .progmem.gcc* before
 * that, so the assembly's tables have such names too. */
#define ST_ROM __attribute__((section(".progmem.gcc_st")))
#define st_rom_copy memcpy_P
#define st_rom_compare memcmp_P
#else
#include <string.h>
#define ST_ROM
#define st_rom_copy memcpy
#define st_rom_compare memcmp
#endif

#endif
