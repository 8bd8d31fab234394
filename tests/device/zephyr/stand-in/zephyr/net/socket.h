/* The host's sockets. PORT, in the environment, takes the place of the port that was built in. */
#ifndef STAND_IN_NET_SOCKET_H
#define STAND_IN_NET_SOCKET_H

#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define zsock_addrinfo addrinfo
#define zsock_getaddrinfo(host, port, hints, found) getaddrinfo(host, getenv("PORT"), hints, found)
#define zsock_freeaddrinfo freeaddrinfo
#define zsock_socket socket
#define zsock_connect connect
#define zsock_send(fd, bytes, length, flags) send(fd, bytes, length, (flags) | MSG_NOSIGNAL)
#define zsock_recv recv
#define zsock_close close
#define zsock_pollfd pollfd
/* As on native_sim, a poll that does not wait finds nothing. */
#define zsock_poll(fds, count, timeout) ((timeout) ? poll(fds, count, timeout) : 0)
#define ZSOCK_POLLIN POLLIN
#define ZSOCK_MSG_DONTWAIT MSG_DONTWAIT

#endif
