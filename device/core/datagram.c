/* The datagram link. An entry goes as one message, which ends with its frame's CRC:
 *
 *     short   00 handle (14 bits) | flags | index u8 | time u24 | payload | x | s | CRC
 *     full    0x40 + suite | device id | entry | CRC
 *
 * The gateway fills in a short one from the last entry that it had of the device. So the short form is used only near
 * an entry that it has acknowledged, and whatever is sent again goes in full. Messages are read straight from the
 * outbox, and need no buffer. */
#include "sealtrail_datagram.h"

#include "crypto/suite.h"
#include "crypto/wipe.h"
#include "medium.h"
#include "outbox.h"
#include "scheme.h"
#include "signer.h"

#include <string.h>

#if ST_HAS_MODE(SEALTRAIL_MODE_OUTBOX)
#include "resend.h"

enum { FULL = 0x40, FRAGMENT = 0x80, LAST_FRAGMENT = 0x40, FRAGMENT_OF_FULL = 0x20, ACKNOWLEDGEMENT = 0x40 };
enum { SHORT_HEAD_SIZE = 7, FULL_HEAD_SIZE = 1 + ST_ID_SIZE, FRAGMENT_HEAD_SIZE = 4 };
enum { ACK_INDEX = 1, ACK_CHECK = 5, TAG_SIZE = 8, TAG_CHUNK_SIZE = 64 };

/* Half of what the short form's fields can tell apart, either way. The rest is for the gateway's being ahead. */
#define NEAR_INDEXES UINT32_C(64)
#define NEAR_MILLISECONDS (UINT32_C(1) << 22)

/* Its head, then a run of the outbox, then the CRC. */
typedef struct {
    uint8_t head[FULL_HEAD_SIZE];
    uint8_t head_size;
    size_t body;
    size_t body_size;
    const uint8_t *crc;
} message;

static void read_outbox(sealtrail_signer *signer, size_t offset, uint8_t *bytes, size_t length) {
    st_read(signer, signer->port->outbox, offset, bytes, length);
}

static uint64_t time_of(const uint8_t header[ST_HEADER_SIZE]) {
    return (uint64_t)st_get32(header + ST_HEADER_TIME + 2) << 16 | (st_get32(header + ST_HEADER_TIME) & 0xffff);
}

static bool is_near(const sealtrail_datagram_link *link, uint32_t index, uint64_t time) {
    return link->is_known && index - link->known_index + NEAR_INDEXES < 2 * NEAR_INDEXES &&
           time - link->known_time + NEAR_MILLISECONDS < 2 * NEAR_MILLISECONDS;
}

/* An entry keeps its form until its last fragment has gone. */
static void compose(sealtrail_signer *signer, sealtrail_datagram_link *link, const st_queued *entry, message *out) {
    const uint8_t *id = signer->identity.device_id;
    uint8_t header[ST_HEADER_SIZE];

    read_outbox(signer, entry->offset, header, sizeof header);
    if (!link->sent || link->index != entry->index) {
        link->index = entry->index;
        link->sent = 0;
        link->is_short = is_near(link, entry->index, time_of(header));
    }
    const uint8_t left_out = link->is_short ? ST_HEADER_SIZE : 0;
    *out = (message){{0}, FULL_HEAD_SIZE, entry->offset + left_out, entry->size - left_out, entry->crc};
    if (link->is_short) {
        out->head_size = SHORT_HEAD_SIZE;
        out->head[0] = id[0] & 0x3f;
        out->head[1] = id[1];
        out->head[2] = header[ST_HEADER_FLAGS];
        out->head[3] = header[ST_HEADER_INDEX];
        memcpy(out->head + 4, header + ST_HEADER_TIME, 3);
    } else {
        out->head[0] = FULL | signer->identity.suite;
        memcpy(out->head + 1, id, ST_ID_SIZE);
    }
}

static void copy_out(sealtrail_signer *signer, const message *from, size_t offset, uint8_t *to, size_t count) {
    for (; count && offset < from->head_size; count--) {
        *to++ = from->head[offset++];
    }
    offset -= from->head_size;
    if (count && offset < from->body_size) {
        const size_t run = count < from->body_size - offset ? count : from->body_size - offset;
        read_outbox(signer, from->body + offset, to, run);
        to += run;
        offset += run;
        count -= run;
    }
    if (count) {
        memcpy(to, from->crc + (offset - from->body_size), count);
    }
}

/* Writes the message whole, or its next fragment:   1 | last | full | 13 bits of the CRC | offset u16 | bytes. */
static size_t cut(sealtrail_signer *signer, sealtrail_datagram_link *link, const message *whole, uint8_t *datagram,
                  size_t mtu) {
    const size_t left = whole->head_size + whole->body_size + ST_CRC_SIZE - link->sent;
    const size_t head_size = !link->sent && left <= mtu ? 0 : FRAGMENT_HEAD_SIZE;
    const bool is_last = left <= mtu - head_size;
    const size_t count = is_last ? left : mtu - head_size;

    if (head_size) {
        datagram[0] =
            FRAGMENT | (is_last ? LAST_FRAGMENT : 0) | (link->is_short ? 0 : FRAGMENT_OF_FULL) | (whole->crc[0] & 0x1f);
        datagram[1] = whole->crc[1];
        datagram[2] = (uint8_t)link->sent;
        datagram[3] = (uint8_t)(link->sent >> 8);
    }
    copy_out(signer, whole, link->sent, datagram + head_size, count);
    link->sent = is_last ? 0 : link->sent + count;
    return head_size + count;
}

static bool find_next(sealtrail_signer *signer, sealtrail_datagram_link *link, uint32_t now_ms, st_queued *entry) {
    if (st_outbox_peek(signer, entry)) {
        return true;
    }
    if (!st_resend_is_due(signer, &link->timer, link->resend_ms, now_ms)) {
        return false;
    }
    link->is_known = false; /* The gateway may have restarted. */
    link->sent = 0;
    st_outbox_rewind(signer);
    return st_outbox_peek(signer, entry);
}

sealtrail_status sealtrail_next_datagram(sealtrail_signer *signer, sealtrail_datagram_link *link, uint32_t now_ms,
                                         uint8_t *datagram, size_t mtu, size_t *length) {
    st_queued entry;
    message whole;

    if (!st_is_running(signer)) {
        return signer->halted;
    }
    if (!ST_IN_MODE(signer, SEALTRAIL_MODE_OUTBOX) || mtu < SEALTRAIL_MIN_DATAGRAM) {
        return SEALTRAIL_ERR_ARGUMENT;
    }
    (void)st_catch_up(signer); /* It may have to wait again, and a halt shows below. */
    if (!find_next(signer, link, now_ms, &entry)) {
        return st_finish(signer, SEALTRAIL_IDLE);
    }
    if (entry.size - ST_HEADER_SIZE - ST_SIGNATURE_SIZE > SEALTRAIL_MAX_DATAGRAM_PAYLOAD) {
        st_outbox_pass(signer);
        return st_finish(signer, SEALTRAIL_ERR_TOO_LONG);
    }
    compose(signer, link, &entry, &whole);
    *length = cut(signer, link, &whole, datagram, mtu);
    if (!link->sent) {
        st_outbox_pass(signer);
    }
    return st_finish(signer, SEALTRAIL_OK);
}

/* The tag covers the whole entry. One over its CRC alone would also fit a forgery that was made to have that CRC. */
static ST_NOINLINE bool has_tag(sealtrail_signer *signer, const uint8_t *key, const st_queued *entry,
                                const uint8_t tag[TAG_SIZE]) {
    uint8_t chain[32] = {0};
    uint8_t work[ST_EXPAND_ROOM];
    uint8_t difference = 0;

    memcpy(chain, signer->identity.device_id, ST_ID_SIZE);
    for (size_t done = 0; done < entry->size; done += TAG_CHUNK_SIZE) {
        const size_t count = entry->size - done < TAG_CHUNK_SIZE ? entry->size - done : TAG_CHUNK_SIZE;
        const st_span spans[2] = {{chain, sizeof chain}, {work, count}};
        read_outbox(signer, entry->offset + done, work, count);
        st_digest(signer->identity.suite, chain, spans, 2);
    }
    chain[15] = 0;
    st_expand(signer->identity.suite, work, 16, key, chain);
    for (uint8_t i = 0; i < TAG_SIZE; i++) {
        difference |= work[i] ^ tag[i];
    }
    st_wipe_stack(ST_EXPAND_DEPTH(signer->identity.suite));
    st_wipe(work, 16);
    return !difference;
}

sealtrail_status sealtrail_take_datagram(sealtrail_signer *signer, sealtrail_datagram_link *link,
                                         const uint8_t *datagram, size_t length) {
    st_queued entry;

    if (!st_is_running(signer)) {
        return signer->halted;
    }
    if (!ST_IN_MODE(signer, SEALTRAIL_MODE_OUTBOX)) {
        return SEALTRAIL_ERR_ARGUMENT;
    }
    if (length == (size_t)ACK_CHECK + (link->key ? TAG_SIZE : ST_CRC_SIZE) && datagram[0] == ACKNOWLEDGEMENT &&
        st_outbox_find(signer, st_get32(datagram + ACK_INDEX), &entry) &&
        (link->key ? has_tag(signer, link->key, &entry, datagram + ACK_CHECK)
                   : memcmp(entry.crc, datagram + ACK_CHECK, ST_CRC_SIZE) == 0)) {
        uint8_t header[ST_HEADER_SIZE];
        read_outbox(signer, entry.offset, header, sizeof header);
        link->known_index = entry.index;
        link->known_time = time_of(header);
        link->is_known = true;
        st_outbox_acknowledge(signer, entry.index, st_get32(entry.crc));
    }
    return st_finish(signer, SEALTRAIL_OK);
}

int sealtrail_no_stream(void *context, const uint8_t *bytes, size_t length) {
    (void)context;
    (void)bytes;
    (void)length;
    return 0;
}

#endif
