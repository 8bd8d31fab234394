/* Control of the logger. All messages have the source 0. */
#ifndef STAND_IN_LOGGING_LOG_CTRL_H
#define STAND_IN_LOGGING_LOG_CTRL_H

#include <zephyr/logging/log_backend.h>

#define LOG_PANIC log_panic
#define log_filter_set z_impl_log_filter_set

uint32_t log_buffered_cnt(void);
int log_mem_get_usage(uint32_t *size, uint32_t *used);
void log_thread_trigger(void);
void log_panic(void);
void log_backend_enable(const struct log_backend *backend, void *context, uint32_t level);
const struct log_backend *log_backend_get(uint32_t place);
const struct log_backend *log_backend_get_by_name(const char *name);
uint32_t log_filter_get(const struct log_backend *backend, uint32_t domain, int16_t source, bool is_runtime);
uint32_t log_filter_set(const struct log_backend *backend, uint32_t domain, int16_t source, uint32_t level);

#endif
