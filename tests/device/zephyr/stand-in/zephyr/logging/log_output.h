/* Messages, and their formatter. */
#ifndef STAND_IN_LOGGING_LOG_OUTPUT_H
#define STAND_IN_LOGGING_LOG_OUTPUT_H

#include <zephyr/kernel.h>

struct log_msg {
    uint8_t level;
    k_tid_t author;
    const char *source;
    char text[700];
};

#define log_msg_get_level(message) ((message)->level)
#define log_msg_get_tid(message) ((void *)(message)->author)

enum { LOG_OUTPUT_FLAG_TIMESTAMP = 2, LOG_OUTPUT_FLAG_FORMAT_TIMESTAMP = 4, LOG_OUTPUT_FLAG_CRLF_NONE = 16 };

struct log_output_control_block {
    atomic_t offset;
    void *ctx;
};

struct log_output {
    int (*func)(uint8_t *bytes, size_t length, void *context);
    struct log_output_control_block *control_block;
    uint8_t *buf;
    size_t size;
};

void log_output_msg_process(const struct log_output *output, struct log_msg *message, uint32_t flags);

#endif
