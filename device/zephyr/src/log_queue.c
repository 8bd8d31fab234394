/* The logger's queue, which holds a message for up to a second before any backend sees it. */
#include "module.h"

#include <zephyr/logging/log_ctrl.h>

/* The logging thread may be starved, or waiting for the very thread that waits for it. */
enum { STALLED_AFTER_MS = 1000 };

/* Unlike log_buffered_cnt, this sees the message that the backends are working on. */
static bool holds_messages(void) {
    uint32_t size, used;

    return log_mem_get_usage(&size, &used) == 0 && used;
}

bool st_log_catch_up(k_timeout_t timeout) {
    const k_timepoint_t deadline = sys_timepoint_calc(timeout);
    const uint32_t ahead = log_buffered_cnt() + 1;
    const uint32_t start = st_log_handled();
    k_timepoint_t stalled = sys_timepoint_calc(K_MSEC(STALLED_AFTER_MS));

    for (uint32_t handled = 0; holds_messages() && handled < ahead;) {
        if (!k_can_yield() || st_session_is_held() || st_session_is_panicking() || sys_timepoint_expired(deadline) ||
            sys_timepoint_expired(stalled)) {
            return false;
        }
        log_thread_trigger();
        k_msleep(1);
        if (handled != st_log_handled() - start) {
            handled = st_log_handled() - start;
            stalled = sys_timepoint_calc(K_MSEC(STALLED_AFTER_MS));
        }
    }
    return true;
}

void st_log_rescue(void) {
    if (st_log_queued()) {
        st_session_crash();
        log_panic();
    }
}
