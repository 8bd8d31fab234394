/* Deferred logging. It calls the backend in the order in which Zephyr does, in a panic too. */
#include "stand_in.h"

#include <stdarg.h>
#include <string.h>
#include <zephyr/init.h>
#include <zephyr/logging/log.h>
#include <zephyr/logging/log_backend.h>
#include <zephyr/logging/log_ctrl.h>

extern const struct log_backend stand_in_backend;

static K_MSGQ_DEFINE(queue, sizeof(union log_msg_generic), 64, 1);
static _Atomic uint32_t buffered, dropped, idle_turns;
static _Atomic bool is_paused, in_panic;

uint32_t log_buffered_cnt(void) {
    return buffered;
}

static bool process_one(void) {
    union log_msg_generic message;
    const bool found = k_msgq_get(&queue, &message, K_NO_WAIT) == 0;

    if (found) {
        buffered--;
        stand_in_backend.api->process(&stand_in_backend, &message);
    }
    const uint32_t lost = __atomic_exchange_n(&dropped, 0, __ATOMIC_SEQ_CST);
    if (lost) {
        stand_in_backend.api->dropped(&stand_in_backend, lost);
    }
    return found;
}

void stand_in_log(uint8_t level, const char *source, const char *format, ...) {
    union log_msg_generic message = {.log = {level, k_is_in_isr() ? NULL : k_current_get(), source, ""}};
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message.log.text, sizeof message.log.text, format, arguments);
    va_end(arguments);
    buffered++;
    if (k_msgq_put(&queue, &message, K_NO_WAIT)) {
        buffered--;
        dropped++;
    } else if (in_panic) {
        process_one();
    }
}

void log_panic(void) {
    is_paused = true;
    stand_in_backend.api->panic(&stand_in_backend);
    while (process_one()) {
    }
    in_panic = true;
}

void log_output_msg_process(const struct log_output *output, struct log_msg *message, uint32_t flags) {
    char text[sizeof message->text + 64];

    snprintf(text, sizeof text, "%s%s: %s%s", flags & LOG_OUTPUT_FLAG_TIMESTAMP ? "[time] " : "", message->source,
             message->text, flags & LOG_OUTPUT_FLAG_CRLF_NONE ? "" : "\r\n");
    for (const char *rest = text; *rest;) {
        const size_t length = strnlen(rest, output->size);
        memcpy(output->buf, rest, length);
        rest += output->func(output->buf, length, output->control_block->ctx);
    }
}

static void wait_for_idle_turns(void) {
    for (const uint32_t from = idle_turns; idle_turns - from < 2;) {
        k_msleep(1);
    }
}

void stand_in_pause_logger(bool paused) {
    is_paused = paused;
    wait_for_idle_turns();
}

void stand_in_settle(void) {
    do {
        wait_for_idle_turns();
    } while (buffered);
}

static void run_logger(void *first, void *second, void *third) {
    ARG_UNUSED(first), ARG_UNUSED(second), ARG_UNUSED(third);
    stand_in_backend.api->init(&stand_in_backend);
    for (;;) {
        if (is_paused || !process_one()) {
            idle_turns++;
            k_msleep(1);
        }
    }
}

static int start_logger(void) {
    static struct k_thread thread = {run_logger};

    stand_in_start_thread(&thread);
    if (stand_in_setting("EARLY_MESSAGE", 0)) {
        stand_in_log(LOG_LEVEL_INF, "driver", "early");
        stand_in_settle();
    }
    return 0;
}

SYS_INIT(start_logger, POST_KERNEL, 0);
