/* Room for the ESEM2 table of three shares. The simulator fills it in, as a provisioned file would. */
#include "../../../../device/core/sealtrail.h"

#if SEALTRAIL_ESEM2_TABLE
#include <avr/pgmspace.h>

const uint8_t blank_table[3][128 * 32] PROGMEM = {{0}};
const uint8_t *const sealtrail_esem2_table_v1[8] PROGMEM = {blank_table[0], blank_table[1], blank_table[2]};
#endif
