/* Signs that messages are being kept from the signer, by a halt of its backend or by a filter.
 *
 * Zephyr tells a backend of neither. So a second backend sees each message after the first, and notices when that one
 * was passed over. It bears the same name, under which the shell finds only the first. A filter on all backends stops
 * a message at its source, so changes of filter also pass through a wrapper that the linker puts in. */
#include "module.h"

#include <zephyr/logging/log_backend.h>
#include <zephyr/logging/log_ctrl.h>

static atomic_t handled;
static atomic_t was_seen;
static atomic_t is_halt_noted;
static atomic_t is_filter_noted;

static void note_loss(uint8_t cause) {
    st_backlog_add_loss(cause);
    if (!st_session_is_panicking()) {
        st_service_wake();
    }
}

static void note_halt_once(void) {
    if (!atomic_set(&is_halt_noted, true)) {
        note_loss(SEALTRAIL_LOST_HALTED);
    }
}

void st_log_note_seen(void) {
    atomic_set(&was_seen, true);
    atomic_set(&is_halt_noted, false);
}

/* In a panic messages nest, so that only a halt can be told. */
static void process(const struct log_backend *const backend, union log_msg_generic *generic) {
    ARG_UNUSED(backend);
    if (!atomic_set(&was_seen, false) && st_log_is_wanted(log_msg_get_level(&generic->log))) {
        if (!st_log_is_active()) {
            note_halt_once();
        } else if (!st_session_is_panicking() && !atomic_set(&is_filter_noted, true)) {
            note_loss(SEALTRAIL_LOST_FILTERED);
        }
    }
    atomic_inc(&handled);
}

static void panic(const struct log_backend *const backend) {
    ARG_UNUSED(backend);
    st_session_panic();
}

static const struct log_backend_api api = {.process = process, .panic = panic};
static struct log_backend_control_block control;

/* Its symbol sorts just after the other's. */
static const STRUCT_SECTION_ITERABLE(log_backend, first_sealtrail_watch) = {
    .api = &api, .cb = &control, .name = ST_LOG_BACKEND_NAME, .autostart = true};

uint32_t st_log_handled(void) {
    return (uint32_t)atomic_get(&handled);
}

/* For an application that switches every backend off. The logger gives a backend its id when it first enables it. */
void st_log_check(void) {
    if (control.id && !control.active && !st_log_is_active()) {
        note_halt_once();
    }
}

#ifdef CONFIG_LOG_RUNTIME_FILTERING
uint32_t __real_z_impl_log_filter_set(const struct log_backend *backend, uint32_t domain, int16_t source,
                                      uint32_t level);

/* With no backend named, the filter is that of all. */
uint32_t __wrap_z_impl_log_filter_set(const struct log_backend *backend, uint32_t domain, int16_t source,
                                      uint32_t level) {
    const uint32_t before = st_log_level_of(domain, source);
    const uint32_t result = __real_z_impl_log_filter_set(backend, domain, source, level);
    const uint32_t after = st_log_level_of(domain, source);

    if (after < before) {
        atomic_set(&is_filter_noted, true);
        note_loss(SEALTRAIL_LOST_FILTERED);
    }
    return result;
}
#endif
