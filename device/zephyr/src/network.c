/* The thread that carries the outbox over the network. It connects when there is something to send, and again after
 * any failure: the entries are safe in the outbox meanwhile. The application brings the interface up. */
#include "network.h"

#include <errno.h>
#include <zephyr/logging/log.h>

LOG_MODULE_DECLARE(sealtrail, LOG_LEVEL_ERR);

enum { FIRST_RETRY_MS = 250, LONGEST_RETRY_MS = 60000, POLL_MS = 20 };

#ifdef CONFIG_SEALTRAIL_TRANSPORT_UDP
static uint8_t packet[CONFIG_SEALTRAIL_MTU];
#else
static uint8_t packet[ST_FRAME_SIZE(CONFIG_SEALTRAIL_NETWORK_PAYLOAD_SIZE)];
BUILD_ASSERT(CONFIG_SEALTRAIL_NETWORK_PAYLOAD_SIZE >= CONFIG_SEALTRAIL_ENTRY_SIZE,
             "CONFIG_SEALTRAIL_NETWORK_PAYLOAD_SIZE must be at least CONFIG_SEALTRAIL_ENTRY_SIZE");
#endif

static atomic_t last_error = ATOMIC_INIT(-ENOTCONN);

int st_network_error(void) {
    return (int)atomic_get(&last_error);
}

static int open_connection(void) {
    const struct zsock_addrinfo hints = {.ai_socktype =
                                             IS_ENABLED(CONFIG_SEALTRAIL_TRANSPORT_UDP) ? SOCK_DGRAM : SOCK_STREAM};
    struct zsock_addrinfo *servers;
    st_description signer;
    int error = -EHOSTUNREACH;

    if (st_session_describe(&signer, K_FOREVER) ||
        zsock_getaddrinfo(CONFIG_SEALTRAIL_HOST, STRINGIFY(CONFIG_SEALTRAIL_PORT), &hints, &servers)) {
        return error;
    }
    for (const struct zsock_addrinfo *server = servers; server && error; server = server->ai_next) {
        error = st_connection_open(server, &signer.identity);
    }
    zsock_freeaddrinfo(servers);
    return error;
}

/* Gives the length of what is now in `packet`, or 0. */
static size_t pull(k_timeout_t timeout) {
    static bool is_told;
    const int length = st_link_pull(packet, sizeof packet, timeout);

    if (length == -EMSGSIZE && !is_told) {
        is_told = true;
        LOG_ERR("the outbox holds an entry too long to send; raise CONFIG_SEALTRAIL_NETWORK_PAYLOAD_SIZE");
    }
    if (length < 0) {
        k_msleep(1);
    }
    return (size_t)MAX(length, 0);
}

/* Runs one connection to its end, and says why it ended. The socket is polled only while an answer is to be expected.
 */
static int converse(size_t length, bool *was_answered) {
    int64_t last_sent = k_uptime_get();
    int64_t unanswered_since = ST_NEVER;

    for (;;) {
        if (length) {
            const int error = st_connection_write(packet, length);
            if (error) {
                return error;
            }
            last_sent = k_uptime_get();
            unanswered_since = MIN(unanswered_since, last_sent);
        }
        const int heard = st_connection_read();
        if (heard < 0) {
            return heard;
        }
        if (heard) {
            *was_answered = true;
            unanswered_since = ST_NEVER;
            atomic_set(&last_error, 0);
        } else if (k_uptime_get() - unanswered_since > ST_NETWORK_TIMEOUT_MS) {
            return -ETIMEDOUT;
        }
        length = pull(k_uptime_get() - last_sent < CONFIG_SEALTRAIL_RESEND_MS ? K_MSEC(POLL_MS) : ST_CONNECTION_QUIET);
    }
}

static void carry(void *first, void *second, void *third) {
    ARG_UNUSED(first);
    ARG_UNUSED(second);
    ARG_UNUSED(third);
    for (int32_t delay = FIRST_RETRY_MS;; delay = MIN(2 * delay, LONGEST_RETRY_MS)) {
        bool was_answered = false;
        size_t length = 0;

        st_link_begin_again();
        while (!length) {
            length = pull(K_FOREVER);
        }
        int error = open_connection();
        if (!error) {
            error = converse(length, &was_answered);
            st_connection_close();
        }
        if (atomic_set(&last_error, error) != error) {
            LOG_ERR("no link to %s:%d: error %d", CONFIG_SEALTRAIL_HOST, CONFIG_SEALTRAIL_PORT, error);
        }
        delay = was_answered ? FIRST_RETRY_MS : delay;
        k_msleep(delay);
    }
}

K_THREAD_DEFINE(sealtrail_network, CONFIG_SEALTRAIL_NETWORK_STACK_SIZE, carry, NULL, NULL, NULL,
                K_LOWEST_APPLICATION_THREAD_PRIO, 0, 0);

bool st_network_is_thread(k_tid_t thread) {
    return thread == sealtrail_network;
}
