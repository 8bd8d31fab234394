/* An MQTT client over IPv4. As in Zephyr, all of a packet but its payload must fit the caller's buffers, and a failure
 * closes the socket and comes as an event too. */
#include "stand_in.h"

#include <string.h>
#include <zephyr/net/mqtt.h>
#include <zephyr/net/socket.h>

enum { CONNECT = 0x10, PUBLISH = 0x30, SUBSCRIBE = 0x82, LONGEST_FIXED_HEADER = 5 };

static size_t filled;

void mqtt_client_init(struct mqtt_client *client) {
    *client = (struct mqtt_client){.transport.tcp.sock = -1};
}

int mqtt_abort(struct mqtt_client *client) {
    if (client->transport.tcp.sock >= 0) {
        close(client->transport.tcp.sock);
        client->transport.tcp.sock = -1;
        client->evt_cb(client, &(struct mqtt_evt){.type = MQTT_EVT_DISCONNECT});
    }
    return 0;
}

static int outcome(struct mqtt_client *client, bool is_good) {
    return is_good ? 0 : (mqtt_abort(client), -ENOTCONN);
}

static void put(struct mqtt_client *client, const void *bytes, size_t length) {
    REQUIRE(LONGEST_FIXED_HEADER + filled + length <= client->tx_buf_size);
    memcpy(client->tx_buf + filled, bytes, length);
    filled += length;
}

static void put_number(struct mqtt_client *client, size_t number) {
    put(client, (uint8_t[]){(uint8_t)(number >> 8), (uint8_t)number}, 2);
}

static void put_text(struct mqtt_client *client, const struct mqtt_utf8 *text) {
    if (text) {
        put_number(client, text->size);
        put(client, text->utf8, text->size);
    }
}

static int send_packet(struct mqtt_client *client, uint8_t type, uint8_t *payload, size_t length) {
    uint8_t header[LONGEST_FIXED_HEADER] = {type};
    size_t used = 1;

    for (size_t left = filled + length; left; left >>= 7) {
        header[used++] = (uint8_t)((left & 0x7f) | (left > 0x7f) << 7);
    }
    struct iovec pieces[] = {{header, used}, {client->tx_buf, filled}, {payload, length}};
    const struct msghdr packet = {.msg_iov = pieces, .msg_iovlen = 3};
    filled = 0;
    return outcome(client, sendmsg(client->transport.tcp.sock, &packet, MSG_NOSIGNAL) > 0);
}

int mqtt_connect(struct mqtt_client *client) {
    const uint8_t flags = (uint8_t)(!!client->user_name << 7 | !!client->password << 6 | client->clean_session << 1);

    client->transport.tcp.sock = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(client->transport.tcp.sock, client->broker, sizeof(struct sockaddr_in))) {
        return outcome(client, false);
    }
    put(client, (uint8_t[]){0, 4, 'M', 'Q', 'T', 'T', 4, flags, 0, 0}, 10);
    put_text(client, &client->client_id);
    put_text(client, client->user_name);
    put_text(client, client->password);
    return send_packet(client, CONNECT, NULL, 0);
}

int mqtt_subscribe(struct mqtt_client *client, const struct mqtt_subscription_list *list) {
    REQUIRE(list->list_count == 1 && list->message_id);
    put_number(client, list->message_id);
    put_text(client, &list->list->topic);
    put(client, &list->list->qos, 1);
    return send_packet(client, SUBSCRIBE, NULL, 0);
}

int mqtt_publish(struct mqtt_client *client, const struct mqtt_publish_param *publish) {
    REQUIRE(publish->message.topic.qos == MQTT_QOS_1_AT_LEAST_ONCE && publish->message_id);
    put_text(client, &publish->message.topic.topic);
    put_number(client, publish->message_id);
    return send_packet(client, PUBLISH | 2, publish->message.payload.data, publish->message.payload.len);
}

int mqtt_readall_publish_payload(struct mqtt_client *client, uint8_t *bytes, size_t length) {
    return outcome(client, !length || recv(client->transport.tcp.sock, bytes, length, MSG_WAITALL) == (ssize_t)length);
}

static bool take(struct mqtt_client *client, size_t length) {
    REQUIRE(LONGEST_FIXED_HEADER + 2 + length <= client->rx_buf_size);
    return mqtt_readall_publish_payload(client, client->rx_buf, length) == 0;
}

static int take_packet(struct mqtt_client *client) {
    const uint8_t *taken = client->rx_buf;
    bool is_good = take(client, 1);
    struct mqtt_evt event = {.type = taken[0] >> 4};
    uint32_t length = 0;

    for (unsigned shift = 0; is_good && (shift == 0 || taken[0] & 0x80); shift += 7) {
        is_good = take(client, 1);
        length |= (taken[0] & 0x7fu) << shift;
    }
    if (event.type == MQTT_EVT_PUBLISH) {
        is_good = is_good && take(client, 2);
        const uint32_t topic_length = (uint32_t)(taken[0] << 8 | taken[1]);
        is_good = is_good && take(client, topic_length);
        event.param.publish.message.payload.len = length - 2 - topic_length;
    } else {
        is_good = is_good && take(client, length);
        event.result = event.type == MQTT_EVT_CONNACK ? taken[1] : 0;
    }
    if (is_good) {
        client->evt_cb(client, &event);
    }
    return outcome(client, is_good);
}

int mqtt_input(struct mqtt_client *client) {
    struct pollfd input = {client->transport.tcp.sock, POLLIN, 0};

    return input.fd < 0 ? -ENOTCONN : poll(&input, 1, 0) > 0 ? take_packet(client) : 0;
}
