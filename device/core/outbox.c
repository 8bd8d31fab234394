/* The ring's pages are the medium's erase units. A page holds whole records, each
 *
 *     begun mark | committed mark | acknowledged mark | the frame's CRC | payload length u16, entry
 *
 * written in the order begun, entry, CRC, committed. A record is sent if its CRC holds, whatever the marks say: they
 * only tell a restart how sure it can be. A page is erased just before its first record, so the newest record, which
 * gives the last index, is always there. */
#include "outbox.h"

#include "crc32.h"
#include "frame.h"
#include "store.h"

#include <string.h>

#if ST_HAS_MODE(SEALTRAIL_MODE_OUTBOX)

#define NONE SIZE_MAX

enum { BEGUN, COMMITTED, ACKNOWLEDGED, CRC_FIELD };
enum { LENGTH_SIZE = 2, END_SIZE = 8, ENTRY_OVERHEAD = ST_HEADER_SIZE + ST_SIGNATURE_SIZE };

typedef struct {
    size_t offset;
    size_t end;        /* Where the next record may start: the next page, if this is no record. */
    size_t entry_size; /* 0 if this is no record. */
    uint32_t index;
    uint8_t crc[ST_CRC_SIZE];
} record;

static size_t field(const sealtrail_medium *medium, size_t offset, uint8_t which) {
    (void)medium;
    return offset + which * ST_WRITE_SIZE(medium);
}

static size_t body_offset(const sealtrail_medium *medium, size_t offset) {
    return field(medium, offset, CRC_FIELD) + st_padded(medium, ST_CRC_SIZE);
}

static size_t left_in_page(const sealtrail_medium *medium, size_t offset) {
    return medium->erase_size - offset % medium->erase_size;
}

static bool is_page_start(const sealtrail_medium *medium, size_t offset) {
    return offset % medium->erase_size == 0;
}

static size_t wrapped(const sealtrail_medium *medium, size_t offset) {
    return offset == medium->size ? 0 : offset;
}

/* The offset itself, if a page starts there, or else the next page. */
static size_t page_from(const sealtrail_medium *medium, size_t offset) {
    return wrapped(medium, is_page_start(medium, offset) ? offset : offset + left_in_page(medium, offset));
}

static bool fits(const sealtrail_medium *medium, size_t room, uint16_t length) {
    const size_t overhead = body_offset(medium, 0) + LENGTH_SIZE + ENTRY_OVERHEAD;

    return room >= overhead && room - overhead >= length;
}

static void read_record(sealtrail_signer *signer, size_t offset, record *found) {
    const sealtrail_medium *medium = signer->port->outbox;
    const size_t room = left_in_page(medium, offset);
    const size_t body = body_offset(medium, offset);
    uint8_t start[LENGTH_SIZE + ST_HEADER_TIME];

    *found = (record){offset, offset + room, 0, 0, {0}};
    if (!fits(medium, room, 0)) {
        return;
    }
    st_read(signer, medium, body, start, sizeof start);
    st_read(signer, medium, field(medium, offset, CRC_FIELD), found->crc, ST_CRC_SIZE);
    const uint16_t length = (uint16_t)(start[0] | (uint16_t)start[1] << 8);
    /* The length was written first, so it can be trusted once the entry's end has been written too. */
    if (fits(medium, room, length) &&
        !st_is_blank(signer, medium, body + LENGTH_SIZE + ENTRY_OVERHEAD + length - END_SIZE, END_SIZE)) {
        found->entry_size = (size_t)length + ENTRY_OVERHEAD;
        found->end = body + st_padded(medium, LENGTH_SIZE + found->entry_size);
        found->index = st_get32(start + LENGTH_SIZE + ST_HEADER_INDEX);
    }
}

/* The CRC covers the device id, so a record that an earlier key left behind is never whole. */
static bool is_whole(sealtrail_signer *signer, const record *found) {
    const sealtrail_medium *medium = signer->port->outbox;
    size_t offset = body_offset(medium, found->offset) + LENGTH_SIZE;
    uint32_t crc = signer->id_crc;
    uint8_t chunk[ST_CHUNK_SIZE];

    for (size_t left = found->entry_size; left;) {
        const size_t count = left < sizeof chunk ? left : sizeof chunk;
        st_read(signer, medium, offset, chunk, count);
        crc = st_crc_update(crc, chunk, count);
        offset += count;
        left -= count;
    }
    return found->entry_size && ~crc == st_get32(found->crc);
}

static bool has_mark(sealtrail_signer *signer, const record *found, uint8_t which) {
    const sealtrail_medium *medium = signer->port->outbox;

    return st_is_marked(signer, medium, field(medium, found->offset, which));
}

/* The next offset in ring order, or NONE at the head. */
static size_t after(const sealtrail_signer *signer, const record *found) {
    /* cppcheck-suppress ctuuninitvar ; read_record has filled it */
    const size_t next = wrapped(signer->port->outbox, found->end);

    return next == signer->head || (found->offset < signer->head && found->end > signer->head) ? NONE : next;
}

/* The first record from this offset on that waits for its acknowledgement, or NONE. */
static size_t first_waiting(sealtrail_signer *signer, size_t offset, record *found) {
    for (; offset != NONE; offset = after(signer, found)) {
        read_record(signer, offset, found);
        if (found->entry_size && !has_mark(signer, found, ACKNOWLEDGED) && is_whole(signer, found)) {
            break;
        }
    }
    return offset;
}

bool st_outbox_is_valid(const sealtrail_medium *medium) {
    return st_medium_is_valid(medium) && medium->size / 2 >= medium->erase_size &&
           fits(medium, medium->erase_size, ST_EPOCH_PAYLOAD_SIZE);
}

static bool find_newest(sealtrail_signer *signer, record *newest) {
    record found;
    bool any = false;

    for (size_t offset = 0; offset < signer->port->outbox->size; offset = found.end) {
        read_record(signer, offset, &found);
        if (is_whole(signer, &found) && (!any || found.index > newest->index ||
                                         (found.index == newest->index && has_mark(signer, &found, COMMITTED)))) {
            *newest = found;
            any = true;
        }
    }
    return any;
}

/* A record whose CRC was being written at the cut may fail its check today, and pass it and be sent tomorrow. */
static bool holds_index(sealtrail_signer *signer, size_t offset, uint32_t index) {
    record found;

    read_record(signer, offset, &found);
    return found.entry_size && found.index == index;
}

static void resume_after(sealtrail_signer *signer, const record *newest) {
    const sealtrail_medium *medium = signer->port->outbox;
    const bool committed = has_mark(signer, newest, COMMITTED);
    const size_t end = wrapped(medium, newest->end);
    const size_t next_page = page_from(medium, end);
    const uint32_t next_index = newest->index + 1;

    /* Nothing is ever written after a torn record, whose length cannot be trusted. */
    signer->head = committed && st_is_blank(signer, medium, end, left_in_page(medium, end)) ? end : next_page;
    if (newest->index < signer->last || (newest->index == signer->last && !committed)) {
        return;
    }
    signer->unreleased = false;
    signer->last = newest->index;
    if (!committed) {
        signer->cause = ST_CAUSE_RESTART_MAYBE_HIGH;
    } else if ((next_index & signer->epoch_mask) &&
               (holds_index(signer, end, next_index) || holds_index(signer, next_page, next_index))) {
        signer->cause = ST_CAUSE_RESTART_MAYBE_HIGH;
        signer->last = next_index;
    }
}

void st_outbox_open(sealtrail_signer *signer) {
    record found = {0, 0, 0, 0, {0}};

    if (find_newest(signer, &found)) {
        resume_after(signer, &found);
    }
    signer->tail = signer->cursor = first_waiting(signer, page_from(signer->port->outbox, signer->head), &found);
}

static size_t place_for(const sealtrail_signer *signer, uint16_t length) {
    const sealtrail_medium *medium = signer->port->outbox;

    return fits(medium, left_in_page(medium, signer->head), length) ? signer->head : page_from(medium, signer->head);
}

sealtrail_status st_outbox_room(const sealtrail_signer *signer, uint16_t length) {
    const sealtrail_medium *medium = signer->port->outbox;
    const size_t offset = place_for(signer, length);

    if (!fits(medium, medium->erase_size, length)) {
        return SEALTRAIL_ERR_TOO_LONG;
    }
    if (is_page_start(medium, offset) && signer->tail != NONE && signer->tail - offset < medium->erase_size) {
        return SEALTRAIL_ERR_FULL;
    }
    return SEALTRAIL_OK;
}

void st_outbox_append(sealtrail_signer *signer, const st_entry *entry) {
    const sealtrail_medium *medium = signer->port->outbox;
    const size_t offset = place_for(signer, entry->length);
    st_writer writer = {medium, body_offset(medium, offset), 0, {0}};
    uint8_t number[4];

    if (is_page_start(medium, offset)) {
        st_erase(signer, medium, offset, medium->erase_size);
    }
    /* A write cut early may leave bits that read as erased but are not. The mark keeps other data from going there. */
    st_set_mark(signer, medium, field(medium, offset, BEGUN));
    st_put32(number, entry->length);
    st_write(signer, &writer, number, LENGTH_SIZE);
    st_write(signer, &writer, entry->header, ST_HEADER_SIZE);
    st_write(signer, &writer, entry->payload, entry->length);
    st_write(signer, &writer, entry->signature, ST_SIGNATURE_SIZE);
    st_write_end(signer, &writer);
    /* A cut before the entry's end leaves a record that is never sent, and an index that the restart calls unused. */
    st_put32(number, st_frame_crc(signer, entry));
    st_program(signer, medium, field(medium, offset, CRC_FIELD), number, ST_CRC_SIZE);
    st_set_mark(signer, medium, field(medium, offset, COMMITTED));

    signer->head = wrapped(medium, writer.offset);
    signer->tail = signer->tail == NONE ? offset : signer->tail;
    signer->cursor = signer->cursor == NONE ? offset : signer->cursor;
}

bool st_outbox_send_next(sealtrail_signer *signer) {
    record found;

    signer->cursor = first_waiting(signer, signer->cursor, &found);
    if (signer->cursor == NONE) {
        return false;
    }
    st_send_queued(signer, body_offset(signer->port->outbox, found.offset) + LENGTH_SIZE, found.entry_size, found.crc);
    if (!signer->halted) {
        signer->cursor = first_waiting(signer, after(signer, &found), &found);
    }
    return true;
}

static bool describe(const sealtrail_signer *signer, size_t offset, const record *found, st_queued *entry) {
    if (offset == NONE) {
        return false;
    }
    *entry = (st_queued){body_offset(signer->port->outbox, offset) + LENGTH_SIZE, found->entry_size, found->index, {0}};
    memcpy(entry->crc, found->crc, ST_CRC_SIZE);
    return true;
}

bool st_outbox_peek(sealtrail_signer *signer, st_queued *entry) {
    record found;

    signer->cursor = first_waiting(signer, signer->cursor, &found);
    return describe(signer, signer->cursor, &found, entry);
}

void st_outbox_pass(sealtrail_signer *signer) {
    record found;

    read_record(signer, signer->cursor, &found);
    signer->cursor = first_waiting(signer, after(signer, &found), &found);
}

bool st_outbox_find(sealtrail_signer *signer, uint32_t index, st_queued *entry) {
    record found;
    size_t offset = signer->tail;

    for (; offset != NONE; offset = after(signer, &found)) {
        read_record(signer, offset, &found);
        if (found.entry_size && found.index == index && !has_mark(signer, &found, ACKNOWLEDGED) &&
            is_whole(signer, &found)) {
            break;
        }
    }
    return describe(signer, offset, &found, entry);
}

void st_outbox_rewind(sealtrail_signer *signer) {
    record found;

    signer->tail = signer->cursor = first_waiting(signer, signer->tail, &found);
}

bool st_outbox_is_empty(const sealtrail_signer *signer) {
    return signer->tail == NONE;
}

void st_outbox_acknowledge(sealtrail_signer *signer, uint32_t index, uint32_t crc) {
    const sealtrail_medium *medium = signer->port->outbox;
    record found;

    for (size_t offset = signer->tail; offset != NONE; offset = after(signer, &found)) {
        read_record(signer, offset, &found);
        if (found.entry_size && found.index == index && st_get32(found.crc) == crc &&
            !has_mark(signer, &found, ACKNOWLEDGED)) {
            /* A cut here at worst sends the frame once more. */
            st_set_mark(signer, medium, field(medium, offset, ACKNOWLEDGED));
            signer->tail = first_waiting(signer, signer->tail, &found);
            if (signer->cursor == offset) {
                signer->cursor = first_waiting(signer, offset, &found);
            }
            return;
        }
    }
}

#endif
