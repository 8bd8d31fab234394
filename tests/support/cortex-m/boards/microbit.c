/* QEMU's `microbit`, a Cortex-M0, through its port. */
#include "board.h"
#include "sealtrail_microbit.h"

const uint32_t board_ticks_per_microsecond = 16;

void board_start(void) {
    sealtrail_microbit_uart_start();
    sealtrail_microbit_clock_start();
}

void board_send(const uint8_t *bytes, size_t length) {
    sealtrail_microbit_uart_send(NULL, bytes, length);
}

uint32_t board_ticks(void) {
    return sealtrail_microbit_clock_ticks();
}

sealtrail_medium board_keys(void) {
    return sealtrail_microbit_flash(SEALTRAIL_MICROBIT_KEYS, SEALTRAIL_MICROBIT_REGION_SIZE);
}
