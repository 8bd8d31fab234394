#include "meter.h"

#include "board.h"

#include <string.h>

static uint32_t started;
static uint32_t overhead;

__attribute__((noinline)) void meter_start(void) {
    started = board_ticks();
}

/* An instruction is 16 ticks or more, so rounding to the nearest is exact. */
__attribute__((noinline)) uint32_t meter_stop(void) {
    const uint64_t ticks = board_ticks() - started;
    const uint32_t per_thousand = 1024 * board_ticks_per_microsecond;

    return (uint32_t)((ticks * 1000 + per_thousand / 2) / per_thousand) - overhead;
}

static __attribute__((noinline)) uint32_t count_loop(uint32_t turns) {
    meter_start();
    __asm__ volatile(".syntax unified\n1: subs %0, #1\nbne 1b" : "+l"(turns) : : "cc", "memory");
    return meter_stop();
}

void meter_open(void) {
    board_start();
    overhead = count_loop(1) - 2;
    report_number("calibration", count_loop(1000));
}

static void send_text(const char *text) {
    board_send((const uint8_t *)text, strlen(text));
}

void report_bytes(const char *name, const void *bytes, size_t length) {
    static const char digits[] = "0123456789abcdef";

    send_text(name);
    send_text(" ");
    for (const uint8_t *byte = bytes; length--; byte++) {
        const char pair[3] = {digits[*byte >> 4], digits[*byte & 15], '\0'};
        send_text(pair);
    }
    send_text("\n");
}

void report_number(const char *name, uint32_t number) {
    report_bytes(name, &number, sizeof number);
}
