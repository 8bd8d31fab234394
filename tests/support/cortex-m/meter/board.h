/* What the checks and the benchmarks ask of a board. ../boards has one file for each. */
#ifndef SEALTRAIL_TEST_BOARD_H
#define SEALTRAIL_TEST_BOARD_H

#include "../../../../device/core/sealtrail.h"

/* Starts the UART and the clock. */
void board_start(void);
void board_send(const uint8_t *bytes, size_t length);

/* A counter that wraps at 2^32. */
uint32_t board_ticks(void);
extern const uint32_t board_ticks_per_microsecond;

/* Four pages of 1,024 bytes, in words of 4. The context is their address. */
sealtrail_medium board_keys(void);

#endif
