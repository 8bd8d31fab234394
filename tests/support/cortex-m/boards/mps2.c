/* QEMU's `mps2-an386`, a Cortex-M4. It has RAM wherever the micro:bit has flash or RAM, so it borrows that board's
 * start-up code and memory map, and RAM stands in for the flash. */
#include "board.h"
#include "registers.h"
#include "sealtrail_microbit.h"

#include <string.h>

#define MPS2_TIMER_CONTROL WORD_AT(0x40000000)
#define MPS2_TIMER_VALUE WORD_AT(0x40000004)
#define MPS2_TIMER_RELOAD WORD_AT(0x40000008)
#define MPS2_UART_DATA WORD_AT(0x40004000)
#define MPS2_UART_STATE WORD_AT(0x40004004)
#define MPS2_UART_CONTROL WORD_AT(0x40004008)
#define MPS2_UART_DIVIDER WORD_AT(0x40004010)
#define COPROCESSOR_ACCESS WORD_AT(0xe000ed88)

enum { ENABLED = 1, TX_FULL = 1, BAUD_115200 = 217, FPU_ALLOWED = 0xf << 20 };

const uint32_t board_ticks_per_microsecond = 25;

/* One of the ECDSA libraries keeps numbers in the FPU's registers. */
void board_start(void) {
    COPROCESSOR_ACCESS = FPU_ALLOWED;
    MPS2_UART_DIVIDER = BAUD_115200;
    MPS2_UART_CONTROL = ENABLED;
    MPS2_TIMER_RELOAD = UINT32_MAX;
    MPS2_TIMER_CONTROL = ENABLED;
}

void board_send(const uint8_t *bytes, size_t length) {
    while (length--) {
        while (MPS2_UART_STATE & TX_FULL) {
        }
        MPS2_UART_DATA = *bytes++;
    }
}

uint32_t board_ticks(void) {
    return ~MPS2_TIMER_VALUE;
}

static int read_ram(void *context, size_t offset, uint8_t *bytes, size_t length) {
    memcpy(bytes, (const uint8_t *)context + offset, length);
    return 0;
}

static int program_ram(void *context, size_t offset, const uint8_t *bytes, size_t length) {
    for (uint8_t *cell = (uint8_t *)context + offset; length--;) {
        *cell++ &= *bytes++;
    }
    return 0;
}

static int erase_ram(void *context, size_t offset, size_t length) {
    memset((uint8_t *)context + offset, 0xff, length);
    return 0;
}

sealtrail_medium board_keys(void) {
    return (sealtrail_medium){
        (void *)SEALTRAIL_MICROBIT_KEYS, read_ram,           program_ram,     erase_ram,
        SEALTRAIL_MICROBIT_REGION_SIZE,  .erase_size = 1024, .write_size = 4, .erase_value = 0xff};
}
