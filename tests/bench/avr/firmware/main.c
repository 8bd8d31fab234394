/* The benchmark's firmware: a signer in tally mode on the real AVR port. It sets the port up and idles; the simulator
 * then calls the public functions itself, and counts each from its first instruction to its return. The clock stays
 * stopped, so that its interrupt is not counted as the signer's work. */
#include "../../../../device/ports/avr/sealtrail_avr.h"

static sealtrail_medium keys;

sealtrail_signer signer;
const sealtrail_port port = {.mode = SEALTRAIL_MODE_TALLY,
                             .keys = &keys,
                             .send = sealtrail_avr_uart_send,
                             .flush = sealtrail_avr_uart_flush,
                             .now = sealtrail_avr_clock_now};

/* The RAM that a signer's owner must keep for it. */
const uint16_t state_bytes = sizeof signer + sizeof port + sizeof keys;

__attribute__((noinline, noreturn)) void idle(void) {
    for (;;) {
    }
}

int main(void) {
    keys = sealtrail_avr_eeprom(0, SEALTRAIL_AVR_EEPROM_SIZE, SEALTRAIL_AVR_KEY_UNIT);
    sealtrail_avr_uart_start(115200);
    idle();
}
