/* The porter's conformance test, on the micro:bit's port. */
#include "../../../../device/ports/conformance/sealtrail_conformance.h"
#include "meter.h"
#include "sealtrail_microbit.h"

#include <string.h>

int main(void) {
    const sealtrail_medium keys = sealtrail_microbit_flash(SEALTRAIL_MICROBIT_KEYS, SEALTRAIL_MICROBIT_REGION_SIZE);
    const sealtrail_medium outbox = sealtrail_microbit_flash(SEALTRAIL_MICROBIT_OUTBOX, SEALTRAIL_MICROBIT_REGION_SIZE);
    const sealtrail_port port = {.mode = SEALTRAIL_MODE_OUTBOX,
                                 .keys = &keys,
                                 .outbox = &outbox,
                                 .send = sealtrail_microbit_uart_send,
                                 .now = sealtrail_microbit_clock_now};
    const char *text;

    meter_open();
    const sealtrail_conformance outcome = sealtrail_conformance_test(&port, &text);
    sealtrail_microbit_uart_send(NULL, (const uint8_t *)"\n", 1);
    report_bytes("text", text, strlen(text));
    report_number("outcome", outcome);
    report_number("end", 0);
    return 0;
}
