/* The outbox: a durable ring of signed entries, each kept until a gateway acknowledges it. */
#ifndef SEALTRAIL_OUTBOX_H
#define SEALTRAIL_OUTBOX_H

#include "common.h"

/* Whether the medium can be an outbox at all. */
bool st_outbox_is_valid(const sealtrail_medium *medium);

/* Finds the ring's ends, and only reads. `signer->last` comes in as the index of the slot's record, and goes out,
 * with `cause` and `unreleased`, as what the outbox knows. */
void st_outbox_open(sealtrail_signer *signer);

/* SEALTRAIL_OK if an entry with a payload this long can be appended now. */
sealtrail_status st_outbox_room(const sealtrail_signer *signer, uint16_t length);

/* Releases an entry for which there is room. */
void st_outbox_append(sealtrail_signer *signer, const st_entry *entry);

/* Sends the next frame. Returns false if there is none. */
bool st_outbox_send_next(sealtrail_signer *signer);

/* An entry that waits, where it lies. */
typedef struct {
    size_t offset;
    size_t size;
    uint32_t index;
    uint8_t crc[ST_CRC_SIZE]; /* Its frame's. */
} st_queued;

/* For a link that reads entries itself: the next one to send, a step past it, and the one with this index. */
bool st_outbox_peek(sealtrail_signer *signer, st_queued *entry);
void st_outbox_pass(sealtrail_signer *signer);
bool st_outbox_find(sealtrail_signer *signer, uint32_t index, st_queued *entry);

void st_outbox_rewind(sealtrail_signer *signer);
bool st_outbox_is_empty(const sealtrail_signer *signer);

/* Frees the frame with this index and this CRC, if it is there. */
void st_outbox_acknowledge(sealtrail_signer *signer, uint32_t index, uint32_t crc);

#endif
