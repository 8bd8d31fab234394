/* Messages that cannot be signed when they come: in a fault handler, before the drivers are up, or while the signer is
 * halted. They wait in RAM that a warm reset leaves alone, so the next boot signs a crash's last words.
 *
 * Any context appends. Only the holder of the signer's lock takes away, so it signs a record where it lies. */
#include "crc32.h"
#include "module.h"

#include <string.h>
#include <zephyr/init.h>

enum { VERSION = 1, RECORD_HEADER = 3 };

static struct k_spinlock lock;

typedef struct {
    uint32_t crc; /* Of what follows, as far as `end`. */
    uint32_t version;
    uint32_t dropped;
    uint32_t first;
    uint32_t end;
    uint8_t records[CONFIG_SEALTRAIL_BACKLOG_SIZE]; /* Each is severity u8 | length u16 | payload. */
} kept_ram;

static __noinit kept_ram kept;
static kept_ram *const backlog = &kept;

static uint32_t checksum(void) {
    const uint8_t *from = (const uint8_t *)backlog + sizeof backlog->crc;

    return ~st_crc_update(ST_CRC_START, from, (size_t)(backlog->records + backlog->end - from));
}

static void checksum_and_unlock(k_spinlock_key_t key) {
    backlog->crc = checksum();
    k_spin_unlock(&lock, key);
}

static void count_dropped(uint32_t count) {
    backlog->dropped += MIN(count, UINT32_MAX - backlog->dropped);
}

void st_backlog_add_dropped(uint32_t count) {
    const k_spinlock_key_t key = k_spin_lock(&lock);

    count_dropped(count);
    checksum_and_unlock(key);
}

void st_backlog_add(uint8_t severity, const uint8_t *payload, size_t length) {
    const k_spinlock_key_t key = k_spin_lock(&lock);
    uint8_t *record = backlog->records + backlog->end;

    if (RECORD_HEADER + length > sizeof backlog->records - backlog->end) {
        count_dropped(1);
    } else {
        record[0] = severity;
        record[1] = (uint8_t)length;
        record[2] = (uint8_t)(length >> 8);
        memcpy(record + RECORD_HEADER, payload, length);
        backlog->end += RECORD_HEADER + length;
    }
    checksum_and_unlock(key);
}

/* Gives the oldest record, or NULL, and the count of dropped messages. */
static const uint8_t *peek(uint32_t *dropped) {
    const k_spinlock_key_t key = k_spin_lock(&lock);
    const uint8_t *record = backlog->first < backlog->end ? backlog->records + backlog->first : NULL;

    *dropped = backlog->dropped;
    k_spin_unlock(&lock, key);
    return record;
}

/* A reset just before this signs the record twice, at two indexes. */
static void forget(uint32_t bytes, uint32_t dropped) {
    const k_spinlock_key_t key = k_spin_lock(&lock);

    backlog->dropped -= dropped;
    backlog->first += bytes;
    if (backlog->first == backlog->end) {
        backlog->first = backlog->end = 0;
    }
    checksum_and_unlock(key);
}

void st_backlog_sign(sealtrail_signer *signer) {
    uint32_t dropped;

    for (const uint8_t *record; (record = peek(&dropped)) != NULL;) {
        const uint16_t length = (uint16_t)(record[1] | record[2] << 8);
        if (!st_session_note_entry(sealtrail_log(signer, record[0], record + RECORD_HEADER, length))) {
            return;
        }
        forget(RECORD_HEADER + length, 0);
    }
    if (dropped && st_session_note_entry(sealtrail_dropped(signer, dropped))) {
        forget(0, dropped);
    }
}

/* After a power cut the RAM holds noise. */
static int check_backlog(void) {
    if (backlog->version != VERSION || backlog->end > sizeof backlog->records || backlog->crc != checksum()) {
        memset(backlog, 0, sizeof *backlog);
        backlog->version = VERSION;
        backlog->crc = checksum();
    }
    return 0;
}

SYS_INIT(check_backlog, PRE_KERNEL_1, 0);
