/* As much of Zephyr's MQTT 3.1.1 client as the module uses, without TLS. */
#ifndef STAND_IN_NET_MQTT_H
#define STAND_IN_NET_MQTT_H

#include <zephyr/kernel.h>

enum { MQTT_QOS_0_AT_MOST_ONCE, MQTT_QOS_1_AT_LEAST_ONCE };

/* But for the first, these are the numbers of their packets. */
enum mqtt_evt_type { MQTT_EVT_DISCONNECT, MQTT_EVT_CONNACK = 2, MQTT_EVT_PUBLISH = 3 };

struct mqtt_utf8 {
    const uint8_t *utf8;
    uint32_t size;
};

struct mqtt_topic {
    struct mqtt_utf8 topic;
    uint8_t qos;
};

struct mqtt_publish_param {
    struct {
        struct mqtt_topic topic;
        struct {
            uint8_t *data;
            uint32_t len;
        } payload;
    } message;
    uint16_t message_id;
};

struct mqtt_subscription_list {
    struct mqtt_topic *list;
    uint16_t list_count;
    uint16_t message_id;
};

struct mqtt_evt {
    enum mqtt_evt_type type;
    union {
        struct mqtt_publish_param publish;
    } param;
    int result;
};

struct mqtt_client {
    struct {
        struct {
            int sock;
        } tcp;
    } transport;
    struct mqtt_utf8 client_id, *user_name, *password;
    const void *broker;
    void (*evt_cb)(struct mqtt_client *client, const struct mqtt_evt *event);
    uint8_t *rx_buf, *tx_buf;
    uint32_t rx_buf_size, tx_buf_size;
    uint8_t clean_session;
};

void mqtt_client_init(struct mqtt_client *client);
int mqtt_connect(struct mqtt_client *client);
int mqtt_subscribe(struct mqtt_client *client, const struct mqtt_subscription_list *list);
int mqtt_publish(struct mqtt_client *client, const struct mqtt_publish_param *message);
int mqtt_input(struct mqtt_client *client);
int mqtt_readall_publish_payload(struct mqtt_client *client, uint8_t *bytes, size_t length);
int mqtt_abort(struct mqtt_client *client);

/* It asks for no keep-alive, so no ping is ever due. */
#define mqtt_live(client) (-EAGAIN)

#endif
