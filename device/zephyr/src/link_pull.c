/* The transports whose own thread fetches what is to be sent from the outbox: the network's, or the application's for a
 * radio. So no connection and no radio ever keeps the signer's lock. */
#include "module.h"
#include "resend.h"

#include <errno.h>
#include <string.h>
#include <zephyr/logging/log.h>

static K_SEM_DEFINE(news, 0, 1);
static atomic_ptr_t puller;

void st_link_wake(void) {
    if (k_current_get() != atomic_ptr_get(&puller)) {
        k_sem_give(&news);
    }
}

bool st_link_open(void) {
    return true;
}

int st_link_flush(void *context) {
    ARG_UNUSED(context);
    return 0;
}

/* The application has sealtrail_zephyr_status. */
void st_link_explain(const char *text) {
    ARG_UNUSED(text);
}

#ifdef CONFIG_SEALTRAIL_DATAGRAMS
LOG_MODULE_DECLARE(sealtrail, LOG_LEVEL_ERR);

typedef struct {
    uint8_t length;
    uint8_t bytes[SEALTRAIL_MAX_ACKNOWLEDGEMENT];
} acknowledgement;

K_MSGQ_DEFINE(sealtrail_acknowledgements, sizeof(acknowledgement), 16, 1);
static sealtrail_datagram_link radio = {.resend_ms = CONFIG_SEALTRAIL_RESEND_MS};
static atomic_ptr_t link_key;

int st_link_send(void *context, const uint8_t *bytes, size_t length) {
    return sealtrail_no_stream(context, bytes, length);
}

void sealtrail_zephyr_set_link_key(const uint8_t key[16]) {
    atomic_ptr_set(&link_key, (void *)key);
}

/* One that does not fit the queue is lost, and its entry is sent again. */
void sealtrail_zephyr_receive(const uint8_t *bytes, size_t length) {
    acknowledgement received = {(uint8_t)length, {0}};

    if (length && length <= sizeof received.bytes) {
        memcpy(received.bytes, bytes, length);
        (void)k_msgq_put(&sealtrail_acknowledgements, &received, K_NO_WAIT);
        k_sem_give(&news);
    }
}

static void take_acknowledgements(sealtrail_signer *signer) {
    static bool is_told;

    radio.key = atomic_ptr_get(&link_key);
    for (acknowledgement received; k_msgq_get(&sealtrail_acknowledgements, &received, K_NO_WAIT) == 0;) {
        if (radio.key || !IS_ENABLED(CONFIG_SEALTRAIL_TAGGED_ACKS)) {
            sealtrail_take_datagram(signer, &radio, received.bytes, received.length);
        } else if (!is_told) {
            is_told = true;
            LOG_ERR("acknowledgements are ignored until sealtrail_zephyr_set_link_key is called");
        }
    }
}

static sealtrail_status fetch(sealtrail_signer *signer, uint8_t *buffer, size_t room, size_t *length) {
    take_acknowledgements(signer);
    return sealtrail_next_datagram(signer, &radio, (uint32_t)k_uptime_get(), buffer, room, length);
}

int sealtrail_zephyr_next_datagram(uint8_t *datagram, size_t mtu, k_timeout_t timeout) {
    return !datagram || mtu < SEALTRAIL_MIN_DATAGRAM ? -EINVAL : st_link_pull(datagram, mtu, timeout);
}

static void acknowledge(sealtrail_signer *signer, const uint8_t *bytes, size_t length) {
    sealtrail_zephyr_receive(bytes, length);
    take_acknowledgements(signer);
}

static void forget_gateway(void) {
    radio = (sealtrail_datagram_link){.resend_ms = CONFIG_SEALTRAIL_RESEND_MS};
}
#else
static st_resend_timer timer;

/* Where the signer's pieces go during a fetch. At other times it sends only lone delimiters, which no connection needs.
 */
static struct {
    uint8_t *buffer;
    size_t room;
    size_t length;
} frame;

int st_link_send(void *context, const uint8_t *bytes, size_t length) {
    ARG_UNUSED(context);
    if (frame.buffer && frame.length + length <= frame.room) {
        memcpy(frame.buffer + frame.length, bytes, length);
    }
    frame.length += length;
    return 0;
}

static sealtrail_status fetch(sealtrail_signer *signer, uint8_t *buffer, size_t room, size_t *length) {
    frame.buffer = buffer;
    frame.room = room;
    frame.length = 0;
    sealtrail_status status = sealtrail_transmit(signer);
    if (status == SEALTRAIL_IDLE &&
        st_resend_is_due(signer, &timer, CONFIG_SEALTRAIL_RESEND_MS, (uint32_t)k_uptime_get())) {
        st_outbox_rewind(signer);
        status = sealtrail_transmit(signer);
    }
    frame.buffer = NULL;
    *length = frame.length;
    return !status && frame.length > room ? SEALTRAIL_ERR_TOO_LONG : status;
}

static void acknowledge(sealtrail_signer *signer, const uint8_t *bytes, size_t length) {
    sealtrail_receive(signer, bytes, length);
}

static void forget_gateway(void) {
    timer = (st_resend_timer){0};
}
#endif

void st_link_receive(const uint8_t *bytes, size_t length) {
    sealtrail_signer *signer;

    if (st_session_enter(&signer, K_FOREVER) == 0) {
        acknowledge(signer, bytes, length);
        st_session_leave();
    }
}

void st_link_begin_again(void) {
    sealtrail_signer *signer;

    if (st_session_enter(&signer, K_FOREVER) == 0) {
        forget_gateway();
        sealtrail_resend(signer);
        st_session_leave();
    }
}

/* A closed key's outbox still drains. */
int st_link_pull(uint8_t *buffer, size_t room, k_timeout_t timeout) {
    const k_timepoint_t deadline = sys_timepoint_calc(timeout);

    atomic_ptr_set(&puller, k_current_get());
    for (;;) {
        sealtrail_signer *signer;
        size_t length;
        const int error = st_session_enter(&signer, sys_timepoint_timeout(deadline));
        if (error) {
            return error;
        }
        const sealtrail_status status = fetch(signer, buffer, room, &length);
        const bool is_waiting = sealtrail_unacknowledged(signer);
        if (!sealtrail_zephyr_status()) {
            st_session_note(status);
        }
        st_session_leave();
        if (!status || status == SEALTRAIL_ERR_TOO_LONG) {
            return status ? -EMSGSIZE : (int)length;
        }
        const k_timeout_t left = sys_timepoint_timeout(deadline), period = K_MSEC(CONFIG_SEALTRAIL_RESEND_MS);
        if (K_TIMEOUT_EQ(left, K_NO_WAIT)) {
            return 0;
        }
        const bool is_resend_first = is_waiting && (K_TIMEOUT_EQ(left, K_FOREVER) || period.ticks < left.ticks);
        (void)k_sem_take(&news, is_resend_first ? period : left);
    }
}
