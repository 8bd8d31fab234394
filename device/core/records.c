/* Entries whose payloads have a layout: a message with its source, a part, lost input and a boot. docs/protocol.md
 * gives the bytes. Firmware that calls none of these links none of them. */
#include "signer.h"

#include <string.h>

enum { KIND_SOURCED = 0x50, KIND_PART = 0x60, KIND_LOST = 0x70, KIND_BOOT = 0x80 };
enum { PART_NUMBER = 4, PART_FLAGS = 6, LOST_COUNT = 1, LOST_SOURCE = 5, BOOT_HASH_LENGTH = 4, BOOT_HASH = 5 };

/* Copies as much of a string as fits, and cuts no UTF-8 character in two. Returns how many bytes that is. */
static size_t put_text(uint8_t *bytes, const char *text, size_t room) {
    size_t length = 0;

    for (; text && length < room && text[length]; length++) {
        bytes[length] = (uint8_t)text[length];
    }
    while (length && ((uint8_t)text[length] & 0xc0) == 0x80) {
        length--;
    }
    return length;
}

/* As in sealtrail_log, a message that the outbox refuses is counted. */
static sealtrail_status count_refusal(sealtrail_signer *signer, sealtrail_status status) {
    if (status == SEALTRAIL_ERR_FULL || status == SEALTRAIL_ERR_TOO_LONG) {
        st_count_dropped(signer, 1);
    }
    return status;
}

sealtrail_status sealtrail_log_sourced(sealtrail_signer *signer, uint8_t severity, const void *payload,
                                       uint16_t length) {
    if (severity > SEALTRAIL_DEBUG || !payload) {
        return SEALTRAIL_ERR_ARGUMENT;
    }
    return count_refusal(signer, st_add_record(signer, KIND_SOURCED | severity, payload, length));
}

sealtrail_status sealtrail_log_part(sealtrail_signer *signer, sealtrail_parts *parts, uint8_t severity, uint8_t flags,
                                    uint8_t *buffer, uint16_t length) {
    if (severity > SEALTRAIL_DEBUG || flags > (SEALTRAIL_PART_LAST | SEALTRAIL_PART_SOURCED) || !parts || !buffer ||
        length < SEALTRAIL_PART_HEAD_SIZE) {
        return SEALTRAIL_ERR_ARGUMENT;
    }
    /* The first part names its own index, so whatever must be signed before it is signed now. */
    sealtrail_status status = st_clear_the_way(signer);
    const uint32_t first = parts->first ? parts->first : signer->index;
    if (!status) {
        st_put32(buffer, first);
        buffer[PART_NUMBER] = (uint8_t)parts->count;
        buffer[PART_NUMBER + 1] = (uint8_t)(parts->count >> 8);
        buffer[PART_FLAGS] = flags;
        status = st_add_record(signer, KIND_PART | severity, buffer, length);
    }
    if (!status) {
        parts->first = first;
    }
    /* A refused part keeps its number, so that a reader sees the hole. */
    parts->count++;
    if (flags & SEALTRAIL_PART_LAST) {
        memset(parts, 0, sizeof *parts);
    }
    return count_refusal(signer, status);
}

sealtrail_status sealtrail_lost(sealtrail_signer *signer, uint8_t cause, uint32_t count, const char *source) {
    uint8_t payload[LOST_SOURCE + SEALTRAIL_MAX_SOURCE];

    payload[0] = cause;
    st_put32(payload + LOST_COUNT, count);
    const size_t length = LOST_SOURCE + put_text(payload + LOST_SOURCE, source, SEALTRAIL_MAX_SOURCE);
    const sealtrail_status status = st_add_record(signer, KIND_LOST | SEALTRAIL_ERROR, payload, (uint16_t)length);
    return status ? status : sealtrail_dropped(signer, count);
}

sealtrail_status sealtrail_boot(sealtrail_signer *signer, uint32_t reset_causes, const char *version,
                                const uint8_t *hash, uint8_t hash_length) {
    uint8_t payload[BOOT_HASH + SEALTRAIL_MAX_BOOT_HASH + SEALTRAIL_MAX_BOOT_VERSION];
    size_t length = BOOT_HASH + (size_t)hash_length;

    if (hash_length > SEALTRAIL_MAX_BOOT_HASH || (hash_length && !hash)) {
        return SEALTRAIL_ERR_ARGUMENT;
    }
    st_put32(payload, reset_causes);
    payload[BOOT_HASH_LENGTH] = hash_length;
    if (hash_length) {
        memcpy(payload + BOOT_HASH, hash, hash_length);
    }
    length += put_text(payload + length, version, SEALTRAIL_MAX_BOOT_VERSION);
    return st_add_record(signer, KIND_BOOT | SEALTRAIL_NOTICE, payload, (uint16_t)length);
}
