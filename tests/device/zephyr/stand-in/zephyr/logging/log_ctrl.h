/* Control of the logger. */
#ifndef STAND_IN_LOGGING_LOG_CTRL_H
#define STAND_IN_LOGGING_LOG_CTRL_H

#include <stdint.h>

uint32_t log_buffered_cnt(void);
void log_panic(void);

#endif
