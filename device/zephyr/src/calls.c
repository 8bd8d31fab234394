/* The application's calls on the signer. */
#include "module.h"
#include "outbox.h"
#include "sealtrail_datagram.h"

#include <errno.h>

enum { ROOM_POLL_MS = 10 };

#if defined(CONFIG_SEALTRAIL_NETWORK_PAYLOAD_SIZE)
#define LONGEST_EVENT CONFIG_SEALTRAIL_NETWORK_PAYLOAD_SIZE
#elif defined(CONFIG_SEALTRAIL_DATAGRAMS)
#define LONGEST_EVENT SEALTRAIL_MAX_DATAGRAM_PAYLOAD
#else
#define LONGEST_EVENT UINT16_MAX
#endif

typedef struct {
    uint8_t severity;
    const void *payload;
    uint16_t length;
    bool is_logger_behind; /* It still holds messages from before the call. */
} event;

typedef sealtrail_status action(sealtrail_signer *signer, event *what);

/* sealtrail_log counts what it refuses as dropped. A refused event stays with its caller, so room is checked first,
 * once the entries that must come before it have had theirs. */
static sealtrail_status sign_event(sealtrail_signer *signer, event *what) {
    sealtrail_status status = SEALTRAIL_OK;

#if ST_HAS_OUTBOX
    status = sealtrail_dropped(signer, 0);
    status = status ? status : sealtrail_prepare(signer);
    status = status ? status : st_outbox_room(signer, MAX(what->length, sizeof signer->dropped));
#endif
    status = status ? status : sealtrail_log(signer, what->severity, what->payload, what->length);
    return status || ST_HAS_OUTBOX ? status : sealtrail_flush(signer);
}

/* What the logger still holds at a stop or a close may never be signed. */
static sealtrail_status sign_loss(sealtrail_signer *signer, event *what) {
    const uint32_t count = what->is_logger_behind ? st_log_queued() : 0;
    const sealtrail_status status = count ? sealtrail_lost(signer, SEALTRAIL_LOST_STOPPED, count, NULL) : SEALTRAIL_OK;

    what->is_logger_behind = status != SEALTRAIL_OK;
    return status;
}

static sealtrail_status sign_close(sealtrail_signer *signer, event *what) {
    sealtrail_status status = sign_loss(signer, what);

    status = status ? status : sealtrail_close(signer);
    st_session_note(status ? status : SEALTRAIL_ERR_CLOSED);
    return status;
}

/* Earlier messages go first. They get half the time, so that a busy logger does not cost the caller its own entry. */
static void let_logger_catch_up(event *what, k_timepoint_t deadline) {
    const k_timeout_t left = sys_timepoint_timeout(deadline);

    what->is_logger_behind = !st_log_catch_up(K_TIMEOUT_EQ(left, K_FOREVER) ? left : K_TICKS(left.ticks / 2));
}

/* Tries again while the outbox is full, without the lock, so that acknowledgements can make room. */
static int run(action *act, event *what, k_timeout_t timeout) {
    const k_timepoint_t deadline = sys_timepoint_calc(timeout);

    let_logger_catch_up(what, deadline);
    for (;; k_msleep(ROOM_POLL_MS)) {
        sealtrail_signer *signer;
        const int error = st_session_enter(&signer, sys_timepoint_timeout(deadline));
        if (error) {
            return error;
        }
        sealtrail_status status = sealtrail_zephyr_status();
        if (!status) {
            status = act(signer, what);
            st_session_note(status);
        }
        if (!status) {
            st_session_note_entry(status);
        }
        st_session_leave();
        if (status != SEALTRAIL_ERR_FULL) {
            return !status ? 0 : status == SEALTRAIL_ERR_TOO_LONG ? -EMSGSIZE : -EIO;
        }
        if (sys_timepoint_expired(deadline) || st_session_is_panicking()) {
            return -EAGAIN;
        }
    }
}

int sealtrail_zephyr_audit(uint8_t severity, const void *payload, size_t length, k_timeout_t timeout) {
    if (severity > SEALTRAIL_DEBUG || (length && !payload)) {
        return -EINVAL;
    }
    return length > LONGEST_EVENT ? -EMSGSIZE
                                  : run(sign_event, &(event){severity, payload, (uint16_t)length, false}, timeout);
}

int sealtrail_zephyr_close(k_timeout_t timeout) {
    return run(sign_close, &(event){0}, timeout);
}

int sealtrail_zephyr_stop(k_timeout_t timeout) {
    const k_timepoint_t deadline = sys_timepoint_calc(timeout);
    event stop = {0};
    sealtrail_signer *signer;

    let_logger_catch_up(&stop, deadline);
    const int error = st_session_enter(&signer, sys_timepoint_timeout(deadline));
    if (error) {
        return error;
    }
    if (sign_loss(signer, &stop)) {
        st_backlog_add_loss(SEALTRAIL_LOST_STOPPED);
    }
    const sealtrail_status status = st_session_stop();
    st_session_leave();
    return status > SEALTRAIL_ERR_CLOSED ? -EIO : 0;
}
