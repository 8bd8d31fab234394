/* The datagram link, for radios and UDP: entries leave the outbox in a compact form, cut to any size of packet.
 * docs/datagrams.md has the format. It needs SEALTRAIL_MODE_OUTBOX. Firmware that calls none of this links none of it.
 *
 * These calls take the place of sealtrail_transmit, sealtrail_receive and sealtrail_resend. */
#ifndef SEALTRAIL_DATAGRAM_H
#define SEALTRAIL_DATAGRAM_H

#include "sealtrail.h"

#ifdef __cplusplus
extern "C" {
#endif

#define SEALTRAIL_MIN_DATAGRAM 11
#define SEALTRAIL_MAX_DATAGRAM_PAYLOAD 65454
#define SEALTRAIL_MAX_ACKNOWLEDGEMENT 13
#define SEALTRAIL_LINK_KEY_SIZE 16

/* Private: when to send again what is not acknowledged. */
typedef struct {
    size_t oldest;
    uint32_t since;
    uint8_t doublings;
    bool is_running;
} st_resend_timer;

/* Set the first two fields and zero the rest, before each sealtrail_start. */
typedef struct {
    /* The gateway's link key, under which acknowledgements are tagged. With NULL they have no tag, and whoever can send
     * the device a packet, and has seen or blocked its own, can make it forget an entry. */
    const uint8_t *key;
    /* How long the oldest entry waits for its acknowledgement. While none comes, this doubles, up to 64 times. */
    uint32_t resend_ms;

    st_resend_timer timer;
    uint64_t known_time; /* Of the entry last acknowledged, which the gateway knows too. */
    uint32_t known_index;
    bool is_known;
    bool is_short; /* The form of the entry being sent. */
    uint32_t index;
    size_t sent;
} sealtrail_datagram_link;

/* Writes the next datagram, of at most `mtu` bytes, and its length. `mtu` is at least SEALTRAIL_MIN_DATAGRAM, and may
 * differ from call to call. `now_ms` is any clock that counts up, and may wrap. Returns SEALTRAIL_IDLE if there is
 * nothing to send for now. SEALTRAIL_ERR_TOO_LONG passes over an entry with more than SEALTRAIL_MAX_DATAGRAM_PAYLOAD,
 * which stays in the outbox. */
sealtrail_status sealtrail_next_datagram(sealtrail_signer *signer, sealtrail_datagram_link *link, uint32_t now_ms,
                                         uint8_t *datagram, size_t mtu, size_t *length);

/* Takes one whole datagram from the gateway, and frees the entry that it acknowledges. It ignores anything else. */
sealtrail_status sealtrail_take_datagram(sealtrail_signer *signer, sealtrail_datagram_link *link,
                                         const uint8_t *datagram, size_t length);

/* The `send` of a port that has no other link. */
int sealtrail_no_stream(void *context, const uint8_t *bytes, size_t length);

#ifdef __cplusplus
}
#endif

#endif
