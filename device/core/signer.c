/* The state machine. One rule orders everything: storage has moved past an index before its entry is released. */
#include "signer.h"

#include "crc32.h"
#include "frame.h"
#include "outbox.h"
#include "scheme.h"
#include "store.h"
#include "trailer.h"

#include <string.h>

enum { ENTRY_VERSION = 1, FLAG_UNIX_TIME = 0x08 };
enum { KIND_LOG = 0x00, KIND_EPOCH = 0x10, KIND_HEARTBEAT = 0x20, KIND_DROPPED = 0x30, KIND_CLOSE = 0x40 };

/* The outbox's functions do not exist in a build without it, even unoptimised. */
#if ST_HAS_MODE(SEALTRAIL_MODE_OUTBOX)
#define IF_OUTBOX(signer, with, without) (ST_IN_MODE(signer, SEALTRAIL_MODE_OUTBOX) ? (with) : (without))
#else
#define IF_OUTBOX(signer, with, without) ((void)(signer), (without))
#endif

static void wipe_keys(sealtrail_signer *signer) {
    st_wipe(signer->keys, sizeof signer->keys);
    st_wipe(&signer->key, sizeof signer->key);
    signer->prepared = false;
}

bool st_is_running(sealtrail_signer *signer) {
    if (!signer->port) {
        st_halt(signer, SEALTRAIL_ERR_STOPPED);
    }
    return !signer->halted;
}

sealtrail_status st_finish(sealtrail_signer *signer, sealtrail_status status) {
    if (signer->halted) {
        wipe_keys(signer);
        return signer->halted;
    }
    return status;
}

static void derive(sealtrail_signer *signer) {
    if (!signer->prepared) {
        st_scheme_derive(&signer->key, signer->keys, &signer->identity, signer->index);
        signer->prepared = true;
    }
}

static ST_NOINLINE void fill_header(const sealtrail_signer *signer, uint8_t *header, uint8_t flags) {
    uint64_t time = 0;

    if (signer->port->now(signer->port->context, &time)) {
        flags |= FLAG_UNIX_TIME;
    }
    header[0] = ENTRY_VERSION;
    header[ST_HEADER_FLAGS] = flags;
    st_put32(header + ST_HEADER_INDEX, signer->index);
#ifdef __AVR__
    memcpy(header + ST_HEADER_TIME, &time, 6);
#else
    st_put32(header + ST_HEADER_TIME, (uint32_t)time);
    header[ST_HEADER_TIME + 4] = (uint8_t)(time >> 32);
    header[ST_HEADER_TIME + 5] = (uint8_t)(time >> 40);
#endif
}

/* Takes the next index. Its key is gone from RAM when this returns. */
static void sign(sealtrail_signer *signer, uint8_t *header, uint8_t *signature, uint8_t flags, const uint8_t *payload,
                 uint16_t length) {
    fill_header(signer, header, flags);
    derive(signer);
    st_scheme_sign(signature, &signer->key, &signer->identity, header, payload, length);
    signer->prepared = false;
    signer->last = signer->index++;
}

static sealtrail_status room_for(const sealtrail_signer *signer, uint16_t length) {
    (void)length;
    return IF_OUTBOX(signer, st_outbox_room(signer, length), SEALTRAIL_OK);
}

static void release(sealtrail_signer *signer, const st_entry *entry) {
    IF_OUTBOX(signer, st_outbox_append(signer, entry), st_send_entry(signer, entry));
}

/* Before storage says that an entry was released, every earlier one must have left. An outbox holds them itself. */
static void flush_released(sealtrail_signer *signer) {
    IF_OUTBOX(signer, (void)0, st_flush(signer));
}

static void wait_for_power(const sealtrail_signer *signer) {
    if (signer->port->wait_for_power) {
        signer->port->wait_for_power(signer->port->context);
    }
}

/* Releases the record that the slot holds, as bytes: signing it again would give away its key. */
static ST_NOINLINE sealtrail_status release_stored(sealtrail_signer *signer) {
    uint8_t record[ST_HEADER_SIZE + ST_EPOCH_PAYLOAD_SIZE + ST_SIGNATURE_SIZE];
    const st_entry entry = {record, record + ST_HEADER_SIZE, record + ST_HEADER_SIZE + ST_EPOCH_PAYLOAD_SIZE,
                            signer->closed ? 0 : ST_EPOCH_PAYLOAD_SIZE};
    const sealtrail_status status = room_for(signer, entry.length);

    if (!status) {
        st_read(signer, signer->port->keys, signer->slot + offsetof(st_slot, header), record, sizeof record);
        release(signer, &entry);
        signer->unreleased = false;
    }
    return st_finish(signer, status);
}

/* Signs the record that opens the next epoch, or the close entry, and moves storage past it. */
static ST_NOINLINE void advance_store(sealtrail_signer *signer, bool closing) {
    st_slot slot;

    flush_released(signer);
    wait_for_power(signer);
    st_store_load(signer, &slot);
    if (!signer->halted) {
        if (closing) {
            slot.state = ST_SLOT_CLOSED;
            st_wipe(slot.secret, sizeof slot.secret);
            st_wipe(slot.payload, sizeof slot.payload);
            sign(signer, slot.header, slot.signature, KIND_CLOSE | SEALTRAIL_INFO, NULL, 0);
        } else {
            slot.state = ST_SLOT_RUNNING;
            slot.payload[0] = signer->cause;
            st_put32(slot.payload + 1, signer->last);
            st_scheme_open_epoch(slot.secret, signer->keys, &signer->identity, st_get32(slot.epoch));
            sign(signer, slot.header, slot.signature, KIND_EPOCH | SEALTRAIL_INFO, slot.payload, sizeof slot.payload);
        }
        st_store_advance(signer, &slot);
    }
    st_wipe(&slot, sizeof slot);
    signer->cause = ST_CAUSE_ROLL_OVER;
    signer->closed = closing;
    signer->unreleased = true;
}

/* Brings the signer to an index that an entry can take. A start and a roll-over both come through here. */
static sealtrail_status reach_free_index(sealtrail_signer *signer) {
    sealtrail_status status = st_finish(signer, SEALTRAIL_OK);

    if (!status && signer->unreleased) {
        status = release_stored(signer);
    }
    if (status) {
        return status;
    }
    if (signer->closed || signer->index >= signer->limit) {
        wipe_keys(signer);
        return signer->closed ? SEALTRAIL_ERR_CLOSED : SEALTRAIL_ERR_EXHAUSTED;
    }
    if ((uint16_t)signer->index & signer->epoch_mask) {
        return SEALTRAIL_OK;
    }
    status = room_for(signer, ST_EPOCH_PAYLOAD_SIZE);
    if (status) {
        return status;
    }
    advance_store(signer, false);
    /* A cut here leaves the record in its slot, and the next start releases it. */
    return release_stored(signer);
}

static ST_NOINLINE void sign_and_release(sealtrail_signer *signer, uint8_t flags, const uint8_t *payload,
                                         uint16_t length) {
    uint8_t header[ST_HEADER_SIZE];
    uint8_t signature[ST_SIGNATURE_SIZE];
    const st_entry entry = {header, payload, signature, length};

    sign(signer, header, signature, flags, payload, length);
    if (ST_IN_MODE(signer, SEALTRAIL_MODE_TALLY)) {
        st_flush(signer);
        st_tally_mark(signer, (uint16_t)signer->last & signer->epoch_mask);
        /* A cut here leaves the tally one too high, as the restart record will say it may be. */
    }
    release(signer, &entry);
}

/* A refusal comes before the entry takes an index, so it leaves no gap. */
static sealtrail_status add_entry(sealtrail_signer *signer, uint8_t flags, const uint8_t *payload, uint16_t length) {
    sealtrail_status status = reach_free_index(signer);

    if (!status) {
        status = room_for(signer, length);
    }
    if (!status) {
        sign_and_release(signer, flags, payload, length);
    }
    return st_finish(signer, status);
}

static sealtrail_status report_dropped(sealtrail_signer *signer) {
    uint8_t count[4];

    if (!st_is_running(signer) || !signer->dropped) {
        return st_finish(signer, SEALTRAIL_OK);
    }
    st_put32(count, signer->dropped);
    const sealtrail_status status = add_entry(signer, KIND_DROPPED | SEALTRAIL_WARNING, count, sizeof count);
    if (!status) {
        signer->dropped = 0;
    }
    return status;
}

static void count_dropped(sealtrail_signer *signer, uint32_t count) {
    signer->dropped += count;
    if (signer->dropped < count) {
        signer->dropped = UINT32_MAX;
    }
}

void st_count_dropped(sealtrail_signer *signer, uint32_t count) {
    count_dropped(signer, count);
}

sealtrail_status st_clear_the_way(sealtrail_signer *signer) {
    const sealtrail_status status = report_dropped(signer);

    return status ? status : reach_free_index(signer);
}

sealtrail_status st_add_record(sealtrail_signer *signer, uint8_t flags, const uint8_t *payload, uint16_t length) {
    const sealtrail_status status = report_dropped(signer);

    return status ? status : add_entry(signer, flags, payload, length);
}

sealtrail_status st_catch_up(sealtrail_signer *signer) {
    if (signer->unreleased || signer->cause != ST_CAUSE_ROLL_OVER) {
        const sealtrail_status status = reach_free_index(signer);
        if (status) {
            return status;
        }
    }
    return report_dropped(signer);
}

static sealtrail_status check_port(const sealtrail_signer *signer) {
    const sealtrail_port *port = signer->port;

    if (!port || !port->send || !port->now) {
        return SEALTRAIL_ERR_ARGUMENT;
    }
    if (SEALTRAIL_MODE ? port->mode != SEALTRAIL_MODE : !port->mode || port->mode > SEALTRAIL_MODE_OUTBOX) {
        return SEALTRAIL_ERR_MODE;
    }
    if (!st_medium_is_valid(port->keys) || !IF_OUTBOX(signer, st_outbox_is_valid(port->outbox), true)) {
        return SEALTRAIL_ERR_LAYOUT;
    }
#ifdef SEALTRAIL_SELF_TEST
    if (!st_self_test()) {
        return SEALTRAIL_ERR_SELF_TEST;
    }
#endif
    return SEALTRAIL_OK;
}

static ST_NOINLINE void adopt_slot(sealtrail_signer *signer) {
    st_slot slot;

    st_store_find(signer, &slot);
    if (!signer->halted) {
        signer->identity = slot.identity;
        signer->id_crc = st_crc_update(ST_CRC_START, slot.identity.device_id, ST_ID_SIZE);
        signer->epoch_mask = (uint16_t)((UINT32_C(1) << slot.epoch_bits) - 1);
        signer->limit = st_get32(slot.index_limit);
        signer->index = st_get32(slot.epoch) << slot.epoch_bits;
        signer->closed = slot.state == ST_SLOT_CLOSED;
        signer->unreleased = slot.state != ST_SLOT_FACTORY;
        signer->cause = signer->unreleased ? ST_CAUSE_RESTART : ST_CAUSE_FIRST_START;
        signer->last = signer->unreleased ? st_get32(slot.header + ST_HEADER_INDEX) : ST_UNKNOWN_INDEX;
    }
    st_wipe(&slot, sizeof slot);
}

/* Works out the restart record. Returns whether the last run may have left a torn frame on the link. */
static bool recall_last_run(sealtrail_signer *signer) {
    IF_OUTBOX(signer, st_outbox_open(signer), (void)0);
    if (signer->cause == ST_CAUSE_FIRST_START) {
        return false;
    }
    if (ST_IN_MODE(signer, SEALTRAIL_MODE_TALLY)) {
        signer->cause = ST_CAUSE_RESTART_MAYBE_HIGH;
        signer->last += st_tally_count(signer);
    } else if (ST_IN_MODE(signer, SEALTRAIL_MODE_PIPE)) {
        signer->last = st_stop_note_read(signer);
        if (signer->last != ST_UNKNOWN_INDEX) {
            /* A key that has said its last word says nothing more. */
            signer->unreleased = !signer->closed && signer->index < signer->limit;
            return false;
        }
    }
    return true;
}

/* An outbox does not need its link in order to go on. */
static void end_torn_frame(sealtrail_signer *signer) {
    st_send_delimiter(signer);
    if (ST_IN_MODE(signer, SEALTRAIL_MODE_OUTBOX) && signer->halted == SEALTRAIL_ERR_LINK) {
        signer->halted = SEALTRAIL_OK;
    }
}

sealtrail_status sealtrail_start(sealtrail_signer *signer, const sealtrail_port *port) {
    st_wipe(signer, sizeof *signer);
    signer->port = port;
    signer->halted = check_port(signer);
    if (!signer->halted) {
        adopt_slot(signer);
    }
    if (signer->halted) {
        return signer->halted;
    }
    wait_for_power(signer);
    st_store_recover(signer);
    if (recall_last_run(signer) || port->noisy_link) {
        end_torn_frame(signer);
    }
    const sealtrail_status status = reach_free_index(signer);
    flush_released(signer);
    /* With a full outbox the restart record waits, and no index is taken meanwhile. */
    return st_finish(signer, status == SEALTRAIL_ERR_FULL ? SEALTRAIL_OK : status);
}

sealtrail_status sealtrail_log(sealtrail_signer *signer, uint8_t severity, const void *payload, uint16_t length) {
    if (severity > SEALTRAIL_DEBUG || (length && !payload)) {
        return SEALTRAIL_ERR_ARGUMENT;
    }
    sealtrail_status status = report_dropped(signer);
    if (!status) {
        status = add_entry(signer, KIND_LOG | severity, payload, length);
    }
    if (ST_HAS_MODE(SEALTRAIL_MODE_OUTBOX) && (status == SEALTRAIL_ERR_FULL || status == SEALTRAIL_ERR_TOO_LONG)) {
        count_dropped(signer, 1);
    }
    return status;
}

sealtrail_status sealtrail_prepare(sealtrail_signer *signer) {
    const sealtrail_status status = st_is_running(signer) ? reach_free_index(signer) : signer->halted;

    if (!status) {
        derive(signer);
    }
    return status;
}

sealtrail_status sealtrail_heartbeat(sealtrail_signer *signer) {
    const sealtrail_status status = report_dropped(signer);

    return status ? status : add_entry(signer, KIND_HEARTBEAT | SEALTRAIL_INFO, NULL, 0);
}

sealtrail_status sealtrail_dropped(sealtrail_signer *signer, uint32_t count) {
    count_dropped(signer, count);
    const sealtrail_status status = report_dropped(signer);
    return status == SEALTRAIL_ERR_FULL ? SEALTRAIL_OK : status;
}

sealtrail_status sealtrail_flush(sealtrail_signer *signer) {
    if (!st_is_running(signer)) {
        return signer->halted;
    }
    if (ST_IN_MODE(signer, SEALTRAIL_MODE_OUTBOX)) {
        const sealtrail_port *port = signer->port;
        return port->flush && port->flush(port->context) ? SEALTRAIL_ERR_LINK : SEALTRAIL_OK;
    }
    st_flush(signer);
    return st_finish(signer, SEALTRAIL_OK);
}

/* A cut before the note is written leaves "not known", which is true enough. */
static void note_clean_end(sealtrail_signer *signer) {
    flush_released(signer);
    if (ST_IN_MODE(signer, SEALTRAIL_MODE_PIPE)) {
        st_stop_note_write(signer, signer->last);
    }
}

sealtrail_status sealtrail_stop(sealtrail_signer *signer) {
    sealtrail_status status = report_dropped(signer);

    if (!signer->halted && !signer->closed && signer->cause == ST_CAUSE_ROLL_OVER) {
        note_clean_end(signer);
    }
    status = st_finish(signer, status);
    signer->halted = SEALTRAIL_ERR_STOPPED;
    wipe_keys(signer);
    return status;
}

/* The close entry is stored like an epoch record, in a slot with no seeds, so no restart can follow its release. */
sealtrail_status sealtrail_close(sealtrail_signer *signer) {
    sealtrail_status status = report_dropped(signer);

    if (!status) {
        status = reach_free_index(signer);
    }
    if (!status) {
        status = room_for(signer, 0);
    }
    if (status) {
        return status;
    }
    advance_store(signer, true);
    wipe_keys(signer);
    status = release_stored(signer);
    note_clean_end(signer);
    return st_finish(signer, status);
}
