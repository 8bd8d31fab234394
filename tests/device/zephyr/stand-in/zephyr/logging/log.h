/* The logging macros. */
#ifndef STAND_IN_LOGGING_LOG_H
#define STAND_IN_LOGGING_LOG_H

#include <zephyr/kernel.h>

enum { LOG_LEVEL_NONE, LOG_LEVEL_ERR, LOG_LEVEL_WRN, LOG_LEVEL_INF, LOG_LEVEL_DBG };

__attribute__((format(printf, 3, 4))) void stand_in_log(uint8_t level, const char *source, const char *format, ...);

#define LOG_MODULE_REGISTER(name, level) static const char log_source[] = #name
#define LOG_MODULE_DECLARE LOG_MODULE_REGISTER
#define LOG_ERR(...) stand_in_log(LOG_LEVEL_ERR, log_source, __VA_ARGS__)
#define LOG_WRN(...) stand_in_log(LOG_LEVEL_WRN, log_source, __VA_ARGS__)
#define LOG_INF(...) stand_in_log(LOG_LEVEL_INF, log_source, __VA_ARGS__)
#define LOG_DBG(...) stand_in_log(LOG_LEVEL_DBG, log_source, __VA_ARGS__)

#endif
