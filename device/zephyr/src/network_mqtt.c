/* An MQTT session: each frame is a message on PREFIX/ID, and the gateway answers on PREFIX/ID/ack. The broker's PUBACK
 * frees nothing, since only the gateway knows when a frame is durable. */
#include "network.h"

#include <errno.h>
#include <string.h>
#include <zephyr/net/mqtt.h>

#define PREFIX CONFIG_SEALTRAIL_MQTT_TOPIC_PREFIX "/"
#define ACK_SUFFIX "/ack"

enum { ID_DIGITS = 32, TOPIC_LENGTH = sizeof PREFIX - 1 + ID_DIGITS };

static struct mqtt_client client;
static char topic[TOPIC_LENGTH + sizeof ACK_SUFFIX] = PREFIX;
static struct mqtt_utf8 user, password;
static uint16_t last_message_id;

static bool is_accepted;
static uint32_t events;
static int failure;

void sealtrail_zephyr_set_mqtt_login(const char *name, const char *secret) {
    user = (struct mqtt_utf8){(const uint8_t *)name, name ? (uint32_t)strlen(name) : 0};
    password = (struct mqtt_utf8){(const uint8_t *)secret, secret ? (uint32_t)strlen(secret) : 0};
}

static uint16_t next_message_id(void) {
    return last_message_id = last_message_id % UINT16_MAX + 1;
}

static void take_payload(size_t left) {
    uint8_t bytes[64];

    while (left && !failure) {
        const size_t count = MIN(left, sizeof bytes);
        failure = mqtt_readall_publish_payload(&client, bytes, count);
        if (!failure) {
            st_link_receive(bytes, count);
        }
        left -= count;
    }
}

static void on_event(struct mqtt_client *unused, const struct mqtt_evt *event) {
    ARG_UNUSED(unused);
    events++;
    if (event->type == MQTT_EVT_CONNACK) {
        is_accepted = event->result == 0;
        failure = is_accepted ? 0 : -EACCES;
    } else if (event->type == MQTT_EVT_DISCONNECT && !failure) {
        failure = -ECONNRESET;
    } else if (event->type == MQTT_EVT_PUBLISH) {
        take_payload(event->param.publish.message.payload.len);
    }
}

static bool await_input(void) {
#ifdef CONFIG_SEALTRAIL_TLS
    struct zsock_pollfd input = {.fd = client.transport.tls.sock, .events = ZSOCK_POLLIN};
#else
    struct zsock_pollfd input = {.fd = client.transport.tcp.sock, .events = ZSOCK_POLLIN};
#endif

    return zsock_poll(&input, 1, ST_NETWORK_TIMEOUT_MS) > 0;
}

static void take_input(void) {
    const int error = mqtt_input(&client);

    failure = failure ? failure : error;
}

static void describe_client(const struct zsock_addrinfo *server) {
    static uint8_t received[sizeof topic + 16], to_send[sizeof topic + CONFIG_SEALTRAIL_MQTT_LOGIN_SIZE + 32];

    mqtt_client_init(&client);
    client.broker = server->ai_addr;
    client.evt_cb = on_event;
    client.client_id = (struct mqtt_utf8){(const uint8_t *)topic + sizeof PREFIX - 1, ID_DIGITS};
    client.user_name = user.utf8 ? &user : NULL;
    client.password = password.utf8 ? &password : NULL;
    client.clean_session = 1;
    client.rx_buf = received;
    client.rx_buf_size = sizeof received;
    client.tx_buf = to_send;
    client.tx_buf_size = sizeof to_send;
#ifdef CONFIG_SEALTRAIL_TLS
    static const sec_tag_t tag = CONFIG_SEALTRAIL_TLS_SEC_TAG;
    client.transport.type = MQTT_TRANSPORT_SECURE;
    client.transport.tls.config = (struct mqtt_sec_config){.peer_verify = TLS_PEER_VERIFY_REQUIRED,
                                                           .sec_tag_count = 1,
                                                           .sec_tag_list = &tag,
                                                           .hostname = CONFIG_SEALTRAIL_HOST};
#endif
}

/* The broker takes packets in order, so the subscription stands before any frame can be answered. */
static int subscribe(void) {
    struct mqtt_topic answers = {{(const uint8_t *)topic, sizeof topic - 1}, MQTT_QOS_0_AT_MOST_ONCE};
    const struct mqtt_subscription_list list = {&answers, 1, next_message_id()};

    return mqtt_subscribe(&client, &list);
}

int st_connection_open(const struct zsock_addrinfo *server, const sealtrail_identity *identity) {
    bin2hex(identity->device_id, sizeof identity->device_id, topic + sizeof PREFIX - 1, ID_DIGITS + 1);
    strcpy(topic + TOPIC_LENGTH, ACK_SUFFIX);
    describe_client(server);
    is_accepted = false;
    failure = 0;
    int error = mqtt_connect(&client);
    if (error) {
        return error;
    }
    while (!is_accepted && !failure && await_input()) {
        take_input();
    }
    error = failure ? failure : is_accepted ? subscribe() : -ETIMEDOUT;
    if (error) {
        st_connection_close();
    }
    return error;
}

/* With QoS 1 the broker keeps the message while the gateway is away. */
int st_connection_write(uint8_t *bytes, size_t length) {
    const struct mqtt_publish_param message = {
        .message = {{{(const uint8_t *)topic, TOPIC_LENGTH}, MQTT_QOS_1_AT_LEAST_ONCE}, {bytes, (uint32_t)length}},
        .message_id = next_message_id()};

    return mqtt_publish(&client, &message);
}

/* mqtt_input does not wait. It is not polled for, since some offloaded sockets show nothing to a poll that does not. */
int st_connection_read(void) {
    const uint32_t before = events;
    uint32_t seen;

    do {
        seen = events;
        take_input();
    } while (!failure && events != seen);
    const int error = failure ? failure : mqtt_live(&client);
    return error && error != -EAGAIN ? error : events != before;
}

/* Unlike mqtt_disconnect, this takes the same arguments in every release. */
void st_connection_close(void) {
    (void)mqtt_abort(&client);
}
