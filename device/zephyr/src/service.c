/* The module's thread. It starts and restarts the signer, signs heartbeats, and serves a UART's or a callback's outbox.
 * It sleeps until one of these is due. */
#include "module.h"

enum { RECEIVE_QUEUE_SIZE = 128, RECEIVE_POLL_MS = 10 };

static K_SEM_DEFINE(wake, 0, 1);
static K_SEM_DEFINE(stopped, 0, 1);
static atomic_t is_stop_wanted;

void st_service_wake(void) {
    k_sem_give(&wake);
}

void st_service_stop(k_timeout_t timeout) {
    atomic_set(&is_stop_wanted, true);
    st_service_wake();
    (void)k_sem_take(&stopped, timeout);
}

/* Each `serve` returns the uptime at which it is next due. */
static int64_t serve_heartbeat(sealtrail_signer *signer) {
    const int64_t period = CONFIG_SEALTRAIL_HEARTBEAT_SECONDS * INT64_C(1000);

    if (!period || sealtrail_zephyr_status()) {
        return ST_NEVER;
    }
    if (k_uptime_get() >= st_session_last_entry() + period) {
        st_session_note_entry(sealtrail_heartbeat(signer));
    }
    return st_session_last_entry() + period;
}

#if ST_HAS_OUTBOX && !ST_IS_PULLED
K_MSGQ_DEFINE(sealtrail_received, 1, RECEIVE_QUEUE_SIZE, 1);

/* Bytes that do not fit spoil an acknowledgement, whose frame is then sent again. */
void sealtrail_zephyr_receive(const uint8_t *bytes, size_t length) {
    for (size_t i = 0; i < length; i++) {
        (void)k_msgq_put(&sealtrail_received, bytes + i, K_NO_WAIT);
    }
    st_service_wake();
}

/* Sends one frame at a time, so that others get the lock in between. A closed key's outbox still drains. */
static int64_t serve_outbox(sealtrail_signer *signer) {
    static int64_t resend_due = ST_NEVER;
    static bool link_failed;
    const bool is_polled = st_link_poll();

    for (uint8_t byte; k_msgq_get(&sealtrail_received, &byte, K_NO_WAIT) == 0;) {
        sealtrail_receive(signer, &byte, 1);
    }
    const sealtrail_status status = link_failed ? SEALTRAIL_IDLE : sealtrail_transmit(signer);
    link_failed |= status == SEALTRAIL_ERR_LINK;
    if (!sealtrail_zephyr_status()) {
        st_session_note(status);
    }
    if (!sealtrail_unacknowledged(signer)) {
        link_failed = false;
        return resend_due = ST_NEVER;
    }
    if (status == SEALTRAIL_OK || resend_due == ST_NEVER) {
        resend_due = MIN(resend_due, k_uptime_get() + CONFIG_SEALTRAIL_RESEND_MS);
    } else if (k_uptime_get() >= resend_due) {
        link_failed = sealtrail_resend(signer) != SEALTRAIL_OK;
        resend_due = ST_NEVER;
    } else {
        return is_polled ? MIN(resend_due, k_uptime_get() + RECEIVE_POLL_MS) : resend_due;
    }
    return 0;
}
#else
#define serve_outbox(signer) ST_NEVER
#endif

static int64_t serve_once(void) {
    sealtrail_signer *signer;

    if (st_session_enter(&signer, K_FOREVER)) {
        return k_uptime_get() + RECEIVE_POLL_MS;
    }
    if (atomic_set(&is_stop_wanted, false)) {
        (void)st_session_stop();
        k_sem_give(&stopped);
    }
    const int64_t heartbeat_due = serve_heartbeat(signer);
    const int64_t outbox_due = serve_outbox(signer);
    const int64_t restart_due = st_session_restart_due();
    st_session_leave();
    return MIN(MIN(heartbeat_due, outbox_due), restart_due);
}

static void serve(void *first, void *second, void *third) {
    ARG_UNUSED(first);
    ARG_UNUSED(second);
    ARG_UNUSED(third);
    for (;;) {
        const int64_t due = serve_once();
        const int64_t left = due - k_uptime_get();
        if (left > 0) {
            k_sem_take(&wake, due == ST_NEVER ? K_FOREVER : K_MSEC(left));
        } else {
            k_yield();
        }
    }
}

K_THREAD_DEFINE(sealtrail_thread, CONFIG_SEALTRAIL_STACK_SIZE, serve, NULL, NULL, NULL,
                K_LOWEST_APPLICATION_THREAD_PRIO, 0, 0);

bool st_service_is_thread(k_tid_t thread) {
    return thread == sealtrail_thread;
}
