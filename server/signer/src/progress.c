/* Reads how far a key has got, and writes the stop note that a killed signer could not. */
#include "store.h"
#include "trailer.h"

#include <string.h>

typedef struct {
    uint8_t device_id[ST_ID_SIZE];
    uint32_t epoch_length;
    uint32_t index_limit;
    uint32_t next; /* Where the next start opens its epoch. */
    uint32_t last; /* By the stop note, or ST_UNKNOWN_INDEX. */
} st_progress;

/* Writes `last` as the stop note first, unless it is ST_UNKNOWN_INDEX. The port is a pipe's, on storage that can be
 * overwritten. */
sealtrail_status st_key_progress(const sealtrail_port *port, uint32_t last, st_progress *progress) {
    sealtrail_signer signer;
    st_slot slot;

    memset(&signer, 0, sizeof signer);
    signer.port = port;
    if (!st_medium_is_valid(port->keys)) {
        return SEALTRAIL_ERR_LAYOUT;
    }
    st_store_find(&signer, &slot);
    if (!signer.halted && slot.state == ST_SLOT_CLOSED) {
        st_halt(&signer, SEALTRAIL_ERR_CLOSED);
    }
    if (!signer.halted) {
        if (last != ST_UNKNOWN_INDEX) {
            st_stop_note_write(&signer, last);
        }
        memcpy(progress->device_id, slot.identity.device_id, ST_ID_SIZE);
        progress->epoch_length = UINT32_C(1) << slot.epoch_bits;
        progress->index_limit = st_get32(slot.index_limit);
        progress->next = st_get32(slot.epoch) << slot.epoch_bits;
        progress->last = st_stop_note_read(&signer);
    }
    st_wipe(&slot, sizeof slot);
    return signer.halted;
}
