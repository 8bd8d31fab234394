/* One connection to the gateway or its broker: network_socket.c or network_mqtt.c. Errors are negative errnos. */
#ifndef SEALTRAIL_ZEPHYR_NETWORK_H
#define SEALTRAIL_ZEPHYR_NETWORK_H

#include "module.h"

#include <zephyr/net/socket.h>

#define ST_NETWORK_TIMEOUT_MS (CONFIG_SEALTRAIL_NETWORK_TIMEOUT_SECONDS * 1000)

/* The longest that a quiet connection may go without st_connection_read. */
#ifdef CONFIG_SEALTRAIL_TRANSPORT_MQTT
#define ST_CONNECTION_QUIET (CONFIG_MQTT_KEEPALIVE ? K_MSEC(CONFIG_MQTT_KEEPALIVE * 250) : K_FOREVER)
#else
#define ST_CONNECTION_QUIET K_FOREVER
#endif

/* A failure leaves nothing to close. */
int st_connection_open(const struct zsock_addrinfo *server, const sealtrail_identity *identity);
int st_connection_write(uint8_t *bytes, size_t length);

/* Hands what has come to st_link_receive, without waiting. Gives 1 if the far end said anything, and otherwise 0. */
int st_connection_read(void);
void st_connection_close(void);

#endif
