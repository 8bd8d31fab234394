/* The log backend: each message becomes an entry, signed in the thread that the logger calls it from. */
#include "common.h"
#include "module.h"

#include <errno.h>
#include <string.h>
#include <zephyr/logging/log.h>
#include <zephyr/logging/log_backend.h>
#include <zephyr/logging/log_ctrl.h>
#include <zephyr/logging/log_output.h>

#if !defined(CONFIG_LOG_MODE_DEFERRED) || !defined(CONFIG_LOG_PROCESS_THREAD)
#error "Sealtrail signs in the logging thread, so it needs CONFIG_LOG_MODE_DEFERRED and CONFIG_LOG_PROCESS_THREAD"
#endif
BUILD_ASSERT(CONFIG_LOG_PROCESS_THREAD_STACK_SIZE >= CONFIG_SEALTRAIL_STACK_SIZE,
             "the logging thread signs, so it needs a stack of CONFIG_SEALTRAIL_STACK_SIZE");

#define TIMESTAMP_FLAGS (LOG_OUTPUT_FLAG_TIMESTAMP | LOG_OUTPUT_FLAG_FORMAT_TIMESTAMP)
#define OUTPUT_FLAGS (LOG_OUTPUT_FLAG_CRLF_NONE | (IS_ENABLED(CONFIG_SEALTRAIL_TIMESTAMP_PREFIX) ? TIMESTAMP_FLAGS : 0))

enum { PIECE_SIZE = CONFIG_SEALTRAIL_ENTRY_SIZE - SEALTRAIL_PART_HEAD_SIZE };

/* One message on its way: to the signer, or with none, to the backlog. */
typedef struct {
    sealtrail_signer *signer;
    sealtrail_parts parts;
    uint8_t severity;
    uint8_t serial;
    uint16_t length;
    uint8_t buffer[SEALTRAIL_PART_HEAD_SIZE + CONFIG_SEALTRAIL_ENTRY_SIZE]; /* Room for a part's head, then the text. */
} passage;

/* A driver or a transport that logs while it handles a frame would feed the signer for ever. Such an echo is left out.
 * It is known by its thread, or in a panic, when any thread may sign, by its place in the logger's queue. */
static k_tid_t logging_thread;
static uint32_t queued_before_panic;
static uint32_t queued_echoes;

/* How many messages the logger has let go of, and that are not yet signed or in the backlog. */
static atomic_t in_hand;

static bool is_ours(k_tid_t thread) {
    return st_service_is_thread(thread) || st_network_is_thread(thread);
}

static bool is_echo(struct log_msg *message) {
    const k_tid_t author = log_msg_get_tid(message);

    if (!st_session_is_panicking()) {
        return is_ours(author) || (author == logging_thread && author == k_current_get());
    }
    if (queued_before_panic) {
        queued_before_panic--;
        return is_ours(author);
    }
    if (queued_echoes) {
        queued_echoes--;
        return true;
    }
    return false;
}

/* Any thread may call LOG_PANIC, and most have too small a stack to sign on. */
static bool has_stack_to_sign(void) {
#if defined(CONFIG_THREAD_STACK_INFO) && !defined(CONFIG_ARCH_POSIX)
    const uint8_t here = 0;

    return (uintptr_t)&here - k_current_get()->stack_info.start >= CONFIG_SEALTRAIL_STACK_SIZE * 3 / 4;
#else
    return true;
#endif
}

static int enter(sealtrail_signer **signer, uint32_t *queued) {
    *queued = log_buffered_cnt();
    if (st_session_is_panicking() && !k_is_in_isr() && !k_is_pre_kernel() && !st_session_is_held() &&
        !has_stack_to_sign()) {
        return -ENOMEM;
    }
    return st_session_enter(signer, K_FOREVER);
}

static void leave(uint32_t queued) {
    st_session_leave();
    if (st_session_is_panicking() && log_buffered_cnt() > queued) {
        queued_echoes += log_buffered_cnt() - queued;
    }
}

static bool can_sign(const passage *to) {
    return to->signer && !sealtrail_zephyr_status();
}

static void hand_over_whole(passage *to) {
    const uint8_t *text = to->buffer + SEALTRAIL_PART_HEAD_SIZE;

    if (!can_sign(to) || !st_session_note_entry(sealtrail_log(to->signer, to->severity, text, to->length))) {
        st_backlog_add(to->severity, text, to->length);
    }
}

/* Hands over as much of the text as a part holds, and keeps the rest. */
static void hand_over_part(passage *to, uint8_t flags) {
    uint8_t *text = to->buffer + SEALTRAIL_PART_HEAD_SIZE;
    const uint16_t piece = MIN(to->length, PIECE_SIZE);
    const uint16_t length = SEALTRAIL_PART_HEAD_SIZE + piece;
    sealtrail_parts after = to->parts;

    if (can_sign(to) &&
        st_session_note_entry(sealtrail_log_part(to->signer, &after, to->severity, flags, to->buffer, length))) {
        to->parts = after;
    } else {
        st_backlog_add_part(&to->parts, to->serial, to->severity, flags, to->buffer, length);
    }
    to->length -= piece;
    memmove(text, text + piece, to->length);
}

/* A part is handed over only once more text has come, so the last one is known to be the last. */
/* cppcheck-suppress constParameter ; the formatter gives the type */
static int take_text(uint8_t *text, size_t length, void *context) {
    passage *to = context;

    for (size_t i = 0; i < length; i++) {
        if (to->length == (to->parts.count ? PIECE_SIZE : CONFIG_SEALTRAIL_ENTRY_SIZE)) {
            hand_over_part(to, 0);
        }
        to->buffer[SEALTRAIL_PART_HEAD_SIZE + to->length++] = text[i];
    }
    return (int)length;
}

static void format_in(passage *to, struct log_msg *message, sealtrail_signer *signer, uint8_t severity) {
    static atomic_t serial;
    uint8_t chunk[8];
    struct log_output_control_block control = {.ctx = to};
    const struct log_output output = {.func = take_text, .control_block = &control, .buf = chunk, .size = sizeof chunk};

    *to = (passage){.signer = signer, .severity = severity, .serial = (uint8_t)atomic_inc(&serial)};
    log_output_msg_process(&output, message, OUTPUT_FLAGS);
    if (to->parts.count) {
        hand_over_part(to, SEALTRAIL_PART_LAST);
    } else if (to->length) {
        hand_over_whole(to);
    }
}

static ST_NOINLINE void format_on_stack(struct log_msg *message, sealtrail_signer *signer, uint8_t severity) {
    passage own;

    format_in(&own, message, signer, severity);
}

/* The text stays off the stack, which may be small. But a panic may interrupt a signature, and must not change the
 * text under it. */
static void format(struct log_msg *message, sealtrail_signer *signer, uint8_t severity) {
    static passage shared;
    static atomic_t is_in_use;

    if (atomic_set(&is_in_use, true)) {
        format_on_stack(message, signer, severity);
    } else {
        format_in(&shared, message, signer, severity);
        atomic_set(&is_in_use, false);
    }
}

bool st_log_is_wanted(uint8_t level) {
    return level == LOG_LEVEL_NONE ? IS_ENABLED(CONFIG_SEALTRAIL_SIGN_PRINTK) : level <= CONFIG_SEALTRAIL_LOWEST_LEVEL;
}

static void process(const struct log_backend *const backend, union log_msg_generic *generic) {
    static const uint8_t severities[] = {[LOG_LEVEL_NONE] = SEALTRAIL_INFO,
                                         [LOG_LEVEL_ERR] = SEALTRAIL_ERROR,
                                         [LOG_LEVEL_WRN] = SEALTRAIL_WARNING,
                                         [LOG_LEVEL_INF] = SEALTRAIL_INFO,
                                         [LOG_LEVEL_DBG] = SEALTRAIL_DEBUG};
    const uint8_t level = log_msg_get_level(&generic->log);
    sealtrail_signer *signer = NULL;
    uint32_t queued;

    ARG_UNUSED(backend);
    st_log_note_seen();
    if (is_echo(&generic->log) || !st_log_is_wanted(level)) {
        return;
    }
    atomic_inc(&in_hand);
    const int error = enter(&signer, &queued);
    /* After a panic the logger has no queue, and an echo arrives from within the signer. */
    if (error != -EDEADLK) {
        format(&generic->log, signer, severities[level]);
    }
    atomic_dec(&in_hand);
    if (!error) {
        leave(queued);
    } else if (error == -ENOMEM) {
        st_service_wake();
    }
}

static void sign_backlog(void) {
    sealtrail_signer *signer;
    uint32_t queued;

    if (enter(&signer, &queued) == 0) {
        leave(queued);
    }
}

static void dropped(const struct log_backend *const backend, uint32_t count) {
    ARG_UNUSED(backend);
    st_backlog_add_dropped(count);
    sign_backlog();
}

/* The logger next hands over all that it holds. A fault handler is an interrupt, so there it goes to the backlog. */
static void panic(const struct log_backend *const backend) {
    ARG_UNUSED(backend);
    if (atomic_get(&in_hand) && (k_is_in_isr() || st_session_has_crashed())) {
        st_backlog_add_loss(SEALTRAIL_LOST_STOPPED); /* The logging thread will never finish its message. */
    }
    queued_before_panic = log_buffered_cnt();
    st_session_panic();
    sign_backlog();
    st_link_flush(NULL);
}

static void init(const struct log_backend *const backend) {
    ARG_UNUSED(backend);
    logging_thread = k_current_get();
}

static const struct log_backend_api api = {.process = process, .dropped = dropped, .panic = panic, .init = init};

static struct log_backend_control_block backend_control;

/* Backends take each message in the order of their symbols. No slow one may stand between the queue and this one. */
static const STRUCT_SECTION_ITERABLE(log_backend, first_sealtrail) = {
    .api = &api, .cb = &backend_control, .name = ST_LOG_BACKEND_NAME, .autostart = true};

uint32_t st_log_queued(void) {
    return log_buffered_cnt() + (uint32_t)atomic_get(&in_hand);
}

bool st_log_is_active(void) {
    return log_backend_is_active(&first_sealtrail);
}

uint32_t st_log_level_of(uint32_t domain, int16_t source) {
    const uint32_t level = log_filter_get(&first_sealtrail, domain, source, true);

    return MIN(level, CONFIG_SEALTRAIL_LOWEST_LEVEL);
}
