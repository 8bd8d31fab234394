/* Counts instructions under QEMU's `-icount shift=10`, where each takes 1,024 ns, and reports them on the UART. */
#ifndef SEALTRAIL_TEST_METER_H
#define SEALTRAIL_TEST_METER_H

#include <stddef.h>
#include <stdint.h>

/* Starts the UART and the clock, and reports `calibration`: the count for a loop of 2,000 instructions. */
void meter_open(void);

/* The instructions between the two calls, up to 167 million. */
void meter_start(void);
uint32_t meter_stop(void);

/* Each sends the line `name hex`; a number is four bytes, lowest first. The host stops reading at the name `end`. */
void report_bytes(const char *name, const void *bytes, size_t length);
void report_number(const char *name, uint32_t number);

#endif
