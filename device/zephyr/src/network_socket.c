/* A socket to the gateway: TCP, TLS or UDP. */
#include "network.h"

#include <errno.h>

#define IS_UDP IS_ENABLED(CONFIG_SEALTRAIL_TRANSPORT_UDP)

static int socket_fd;

#ifdef CONFIG_SEALTRAIL_TLS
#include <zephyr/net/tls_credentials.h>

#define PROTOCOL IPPROTO_TLS_1_2

static int secure(void) {
    const sec_tag_t tag = CONFIG_SEALTRAIL_TLS_SEC_TAG;
    const int verify = TLS_PEER_VERIFY_REQUIRED;

    return zsock_setsockopt(socket_fd, SOL_TLS, TLS_SEC_TAG_LIST, &tag, sizeof tag) ||
           zsock_setsockopt(socket_fd, SOL_TLS, TLS_PEER_VERIFY, &verify, sizeof verify) ||
           zsock_setsockopt(socket_fd, SOL_TLS, TLS_HOSTNAME, CONFIG_SEALTRAIL_HOST, sizeof CONFIG_SEALTRAIL_HOST);
}
#else
#define PROTOCOL (IS_UDP ? IPPROTO_UDP : IPPROTO_TCP)
#define secure() 0
#endif

int st_connection_open(const struct zsock_addrinfo *server, const sealtrail_identity *identity) {
    ARG_UNUSED(identity);
    socket_fd = zsock_socket(server->ai_family, IS_UDP ? SOCK_DGRAM : SOCK_STREAM, PROTOCOL);
    if (socket_fd < 0) {
        return -errno;
    }
    if (secure() || zsock_connect(socket_fd, server->ai_addr, server->ai_addrlen)) {
        const int error = -errno;
        st_connection_close();
        return error;
    }
    return 0;
}

int st_connection_write(uint8_t *bytes, size_t length) {
    while (length) {
        const ssize_t sent = zsock_send(socket_fd, bytes, length, 0);
        if (sent < 0) {
            return -errno;
        }
        bytes += sent;
        length -= (size_t)sent;
    }
    return 0;
}

int st_connection_read(void) {
    uint8_t bytes[64];

    for (int heard = 0;; heard = 1) {
        const ssize_t length = zsock_recv(socket_fd, bytes, sizeof bytes, ZSOCK_MSG_DONTWAIT);
        if (length < 0) {
            return errno == EAGAIN ? heard : -errno;
        }
        if (length == 0 && !IS_UDP) {
            return -ECONNRESET;
        }
        st_link_receive(bytes, (size_t)length);
    }
}

void st_connection_close(void) {
    (void)zsock_close(socket_fd);
}
