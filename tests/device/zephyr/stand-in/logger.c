/* Deferred logging. As in Zephyr, messages wait for a second or until there are ten, a full queue drops its oldest, and
 * the backends are called in the order of their symbols, in a panic too. */
#include "stand_in.h"

#include <stdarg.h>
#include <string.h>
#include <zephyr/init.h>
#include <zephyr/logging/log.h>
#include <zephyr/logging/log_ctrl.h>

enum { BACKENDS = 2, SLEEP_MS = 1000, THRESHOLD = 10 };

static const struct log_backend *backends[BACKENDS];
static _Atomic uint32_t filters[BACKENDS] = {LOG_LEVEL_DBG, LOG_LEVEL_DBG};

static K_MSGQ_DEFINE(queue, sizeof(union log_msg_generic), 64, 1);
static _Atomic uint32_t buffered, unfreed, dropped, idle_turns;
static _Atomic int64_t due_at;
static _Atomic bool is_paused, in_panic;

#define EACH_ACTIVE(backend)                                                                                           \
    for (const struct log_backend *const *backend = backends; backend < backends + BACKENDS; backend++)                \
        if (log_backend_is_active(*backend))

void stand_in_add_backend(const struct log_backend *backend, const char *symbol) {
    static const char *first_symbol;

    REQUIRE(!backends[1]);
    if (first_symbol && strcmp(first_symbol, symbol) < 0) {
        backends[1] = backend;
    } else {
        backends[1] = backends[0];
        backends[0] = backend;
        first_symbol = symbol;
    }
}

const struct log_backend *log_backend_get(uint32_t place) {
    return backends[place];
}

const struct log_backend *log_backend_get_by_name(const char *name) {
    return strcmp(backends[0]->name, name) == 0   ? backends[0]
           : strcmp(backends[1]->name, name) == 0 ? backends[1]
                                                  : NULL;
}

uint32_t log_filter_get(const struct log_backend *backend, uint32_t domain, int16_t source, bool is_runtime) {
    REQUIRE(!domain && !source && is_runtime);
    return filters[backend == backends[1]];
}

uint32_t log_filter_set(const struct log_backend *backend, uint32_t domain, int16_t source, uint32_t level) {
    REQUIRE(!domain && !source);
    for (size_t i = 0; i < BACKENDS; i++) {
        if (!backend || backend == backends[i]) {
            filters[i] = level;
        }
    }
    return level;
}

/* As in Zephyr, the linker cannot wrap this call, which stays within one file. */
void log_backend_enable(const struct log_backend *backend, void *context, uint32_t level) {
    ARG_UNUSED(context);
    log_filter_set(backend, 0, 0, level);
    backend->cb->active = true;
}

uint32_t log_buffered_cnt(void) {
    return buffered;
}

int log_mem_get_usage(uint32_t *size, uint32_t *used) {
    *size = (uint32_t)queue.capacity;
    *used = unfreed;
    return 0;
}

void log_thread_trigger(void) {
    due_at = 0;
}

static bool process_one(void) {
    static _Thread_local union log_msg_generic messages[2]; /* Zephyr's are not on the stack either. */
    static _Thread_local size_t depth;
    union log_msg_generic *message = &messages[depth];
    const bool found = k_msgq_get(&queue, message, K_NO_WAIT) == 0;

    if (found) {
        buffered--;
        REQUIRE(++depth <= ARRAY_SIZE(messages));
        EACH_ACTIVE(backend) {
            if (message->log.level <= log_filter_get(*backend, 0, 0, true)) {
                (*backend)->api->process(*backend, message);
            }
        }
        depth--;
        unfreed--;
    }
    const uint32_t lost = __atomic_exchange_n(&dropped, 0, __ATOMIC_SEQ_CST);
    EACH_ACTIVE(backend) {
        if (lost && (*backend)->api->dropped) {
            (*backend)->api->dropped(*backend, lost);
        }
    }
    return found;
}

void stand_in_log(uint8_t level, const char *source, const char *format, ...) {
    static _Thread_local union log_msg_generic message, oldest;
    va_list arguments;

    message.log = (struct log_msg){level, k_is_in_isr() ? NULL : k_current_get(), source, ""};
    va_start(arguments, format);
    vsnprintf(message.log.text, sizeof message.log.text, format, arguments);
    va_end(arguments);
    unfreed++;
    const uint32_t count = ++buffered;
    if (count == 1 || count == THRESHOLD) {
        due_at = count == 1 ? k_uptime_get() + SLEEP_MS : 0;
    }
    while (k_msgq_put(&queue, &message, K_NO_WAIT)) {
        if (k_msgq_get(&queue, &oldest, K_NO_WAIT) == 0) {
            buffered--;
            unfreed--;
            dropped++;
        }
    }
    if (in_panic) {
        process_one();
    }
}

void log_panic(void) {
    if (in_panic) {
        return;
    }
    is_paused = true;
    EACH_ACTIVE(backend) {
        (*backend)->api->panic(*backend);
    }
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
        log_thread_trigger();
        wait_for_idle_turns();
    } while (unfreed);
}

static void run_logger(void *first, void *second, void *third) {
    ARG_UNUSED(first), ARG_UNUSED(second), ARG_UNUSED(third);
    for (uint8_t i = 0; i < BACKENDS; i++) {
        if (backends[i]->api->init) {
            backends[i]->api->init(backends[i]);
        }
        backends[i]->cb->id = i + 1;
        backends[i]->cb->active = backends[i]->autostart;
    }
    for (;;) {
        if (is_paused || k_uptime_get() < due_at || !process_one()) {
            idle_turns++;
            k_msleep(1);
        }
    }
}

static int start_logger(void) {
    static struct k_thread thread = {run_logger, {CONFIG_LOG_PROCESS_THREAD_STACK_SIZE, 0}};

    stand_in_start_thread(&thread);
    wait_for_idle_turns();
    if (stand_in_setting("EARLY_MESSAGE", 0)) {
        stand_in_log(LOG_LEVEL_INF, "driver", "early");
        stand_in_settle();
    }
    return 0;
}

SYS_INIT(start_logger, POST_KERNEL, 0);
