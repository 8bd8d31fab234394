/* Messages that cannot be signed when they come: in a fault handler, before the drivers are up, or while the signer is
 * halted. They wait in RAM that a warm reset leaves alone, so the next boot signs a crash's last words.
 *
 * Any context appends. Only the holder of the signer's lock takes away, and it signs a record where it lies. Each
 * record has its own CRC, which is worked out before interrupts are locked. */
#include "crc32.h"
#include "module.h"

#include <string.h>
#include <zephyr/devicetree.h>
#include <zephyr/init.h>

#define MAGIC UINT32_C(0x324c4253) /* "SBL2" */

/* A record is   CRC of the rest u32 | length u16 | severity and flags u8 | payload.
 * A part's payload begins with   the index of the first part u32, or 0 | its number u16 | its message u8. */
enum { RECORD_LENGTH = 4, RECORD_FLAGS = 6, RECORD_PAYLOAD = 7, PART_NUMBER = 4, PART_MESSAGE = 6 };
enum { SEVERITY_BITS = 7, IS_PART = 0x10, IS_LAST_PART = 0x20 };

typedef struct {
    uint32_t magic;
    uint32_t dropped;
    uint32_t losses; /* Bit n stands for the cause n of sealtrail_lost. */
    uint16_t first;
    uint16_t end;
    uint32_t crc; /* Of the above. */
    uint8_t records[CONFIG_SEALTRAIL_BACKLOG_SIZE];
} kept_ram;

#if DT_HAS_CHOSEN(sealtrail_backlog)
#define OWN_RAM DT_CHOSEN(sealtrail_backlog)
#define KERNEL_RAM DT_CHOSEN(zephyr_sram)
BUILD_ASSERT(DT_REG_SIZE(OWN_RAM) >= sizeof(kept_ram),
             "sealtrail,backlog must hold CONFIG_SEALTRAIL_BACKLOG_SIZE and 20 bytes more");
BUILD_ASSERT(DT_REG_ADDR(OWN_RAM) >= DT_REG_ADDR(KERNEL_RAM) + DT_REG_SIZE(KERNEL_RAM) ||
                 DT_REG_ADDR(OWN_RAM) + DT_REG_SIZE(OWN_RAM) <= DT_REG_ADDR(KERNEL_RAM),
             "sealtrail,backlog must lie outside zephyr,sram; shorten that node's reg");
static kept_ram *const backlog = (kept_ram *)DT_REG_ADDR(OWN_RAM);
#else
static __noinit kept_ram kept;
static kept_ram *const backlog = &kept;
#endif

static struct k_spinlock lock;
static bool is_checked;
static bool was_kept;
static bool is_first_in_use; /* The oldest record is being signed, and must not move. */

static uint16_t get16(const uint8_t bytes[2]) {
    return (uint16_t)(bytes[0] | bytes[1] << 8);
}

static void put16(uint8_t bytes[2], size_t value) {
    bytes[0] = (uint8_t)value;
    bytes[1] = (uint8_t)(value >> 8);
}

static size_t size_at(size_t offset) {
    return RECORD_PAYLOAD + (size_t)get16(backlog->records + offset + RECORD_LENGTH);
}

static uint8_t severity_at(size_t offset) {
    return backlog->records[offset + RECORD_FLAGS] & SEVERITY_BITS;
}

static uint32_t record_checksum(const uint8_t *head, const uint8_t *payload) {
    const uint32_t crc = st_crc_update(ST_CRC_START, head + RECORD_LENGTH, RECORD_PAYLOAD - RECORD_LENGTH);

    return ~st_crc_update(crc, payload, get16(head + RECORD_LENGTH));
}

static uint32_t checksum(void) {
    return ~st_crc_update(ST_CRC_START, (const uint8_t *)backlog, offsetof(kept_ram, crc));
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

void st_backlog_add_loss(uint8_t cause) {
    const k_spinlock_key_t key = k_spin_lock(&lock);

    backlog->losses |= UINT32_C(1) << cause;
    checksum_and_unlock(key);
}

void st_backlog_forget_loss(uint8_t cause) {
    const k_spinlock_key_t key = k_spin_lock(&lock);

    backlog->losses &= ~(UINT32_C(1) << cause);
    checksum_and_unlock(key);
}

static void cut_out(size_t offset, size_t size) {
    memmove(backlog->records + offset, backlog->records + offset + size, backlog->end - offset - size);
    backlog->end -= (uint16_t)size;
}

/* Frees the room of what has been signed, or else drops the oldest of the least severe records, unless that is more
 * severe than `severity`. Returns whether it did either. */
static bool give_way(uint8_t severity) {
    size_t victim = SIZE_MAX;

    if (backlog->first && !is_first_in_use) {
        cut_out(0, backlog->first);
        backlog->first = 0;
        return true;
    }
    size_t offset = backlog->first + (is_first_in_use ? size_at(backlog->first) : 0);
    for (; offset < backlog->end; offset += size_at(offset)) {
        if (victim == SIZE_MAX ? severity_at(offset) >= severity : severity_at(offset) > severity_at(victim)) {
            victim = offset;
        }
    }
    if (victim != SIZE_MAX) {
        cut_out(victim, size_at(victim));
        count_dropped(1);
    }
    return victim != SIZE_MAX;
}

/* A full backlog keeps what came first. But a crash's cause comes last, so then the older records give way. */
static void append(uint8_t flags, const uint8_t *payload, size_t length) {
    const uint8_t severity = flags & SEVERITY_BITS;
    const size_t size = RECORD_PAYLOAD + length;
    const bool may_push = size <= sizeof backlog->records && (st_session_is_panicking() || severity < SEALTRAIL_ERROR);
    uint8_t head[RECORD_PAYLOAD];

    if (!is_checked) {
        return; /* An assertion has failed before the first driver's start. */
    }
    put16(head + RECORD_LENGTH, length);
    head[RECORD_FLAGS] = flags;
    st_put32(head, record_checksum(head, payload));

    const k_spinlock_key_t key = k_spin_lock(&lock);
    while (size > sizeof backlog->records - backlog->end && may_push && give_way(severity)) {
    }
    if (size > sizeof backlog->records - backlog->end) {
        count_dropped(1);
    } else {
        memcpy(backlog->records + backlog->end, head, sizeof head);
        memcpy(backlog->records + backlog->end + sizeof head, payload, length);
        backlog->end += (uint16_t)size;
    }
    checksum_and_unlock(key);
}

void st_backlog_add(uint8_t severity, const uint8_t *payload, size_t length) {
    append(severity, payload, length);
}

void st_backlog_add_part(sealtrail_parts *parts, uint8_t message, uint8_t severity, uint8_t flags, uint8_t *buffer,
                         size_t length) {
    st_put32(buffer, parts->first);
    put16(buffer + PART_NUMBER, parts->count++);
    buffer[PART_MESSAGE] = message;
    append(severity | IS_PART | (flags & SEALTRAIL_PART_LAST ? IS_LAST_PART : 0), buffer, length);
}

size_t st_backlog_used(void) {
    const k_spinlock_key_t key = k_spin_lock(&lock);
    const size_t used = backlog->end - backlog->first;

    k_spin_unlock(&lock, key);
    return used;
}

/* Gives the oldest record, or NULL. */
static uint8_t *take_first(void) {
    const k_spinlock_key_t key = k_spin_lock(&lock);
    uint8_t *record = backlog->first < backlog->end ? backlog->records + backlog->first : NULL;

    is_first_in_use = record != NULL;
    k_spin_unlock(&lock, key);
    return record;
}

/* A reset just before this signs the record twice, at two indexes. */
static void release_first(bool is_signed) {
    const k_spinlock_key_t key = k_spin_lock(&lock);

    backlog->first += is_signed ? (uint16_t)size_at(backlog->first) : 0;
    if (backlog->first == backlog->end) {
        backlog->first = backlog->end = 0;
    }
    is_first_in_use = false;
    checksum_and_unlock(key);
}

/* A part that was dropped here leaves a hole in the numbers, as one that an outbox refuses does. */
static sealtrail_status sign_part(sealtrail_signer *signer, uint8_t flags, uint8_t *payload, uint16_t length) {
    static sealtrail_parts parts;
    static uint8_t message;
    uint8_t head[SEALTRAIL_PART_HEAD_SIZE];

    memcpy(head, payload, sizeof head);
    const uint16_t number = get16(head + PART_NUMBER);
    if (head[PART_MESSAGE] != message || number < parts.count || !parts.first) {
        parts.first = st_get32(head);
    }
    message = head[PART_MESSAGE];
    parts.count = number;
    sealtrail_parts after = parts;
    const sealtrail_status status = sealtrail_log_part(signer, &after, flags & SEVERITY_BITS,
                                                       flags & IS_LAST_PART ? SEALTRAIL_PART_LAST : 0, payload, length);
    memcpy(payload, head, sizeof head); /* If the signer has halted, the record waits on. */
    if (status < SEALTRAIL_ERR_EXHAUSTED) {
        parts = after;
    }
    return status;
}

static bool sign_records(sealtrail_signer *signer) {
    bool is_signing = true;

    for (uint8_t *record; is_signing && (record = take_first()) != NULL; release_first(is_signing)) {
        const uint8_t flags = record[RECORD_FLAGS];
        const uint16_t length = get16(record + RECORD_LENGTH);
        is_signing =
            st_session_note_entry(flags & IS_PART ? sign_part(signer, flags, record + RECORD_PAYLOAD, length)
                                                  : sealtrail_log(signer, flags, record + RECORD_PAYLOAD, length));
    }
    return is_signing;
}

/* A loss that a full outbox refuses stays noted. */
static void sign_losses(sealtrail_signer *signer) {
    for (uint8_t cause = 0; cause < 32 && backlog->losses >> cause && !sealtrail_zephyr_status(); cause++) {
        if (backlog->losses >> cause & 1) {
            const sealtrail_status status = sealtrail_lost(signer, cause, 0, NULL);
            if (st_session_note(status) && !status) {
                st_backlog_forget_loss(cause);
            }
        }
    }
}

static void sign_dropped(sealtrail_signer *signer) {
    const uint32_t dropped = backlog->dropped;

    if (dropped && st_session_note_entry(sealtrail_dropped(signer, dropped))) {
        const k_spinlock_key_t key = k_spin_lock(&lock);
        backlog->dropped -= dropped;
        checksum_and_unlock(key);
    }
}

void st_backlog_sign(sealtrail_signer *signer) {
    if (sign_records(signer)) {
        sign_dropped(signer);
        sign_losses(signer);
    }
}

static bool is_whole_at(size_t offset) {
    const uint8_t *record = backlog->records + offset;
    const size_t left = backlog->end - offset;

    return left >= RECORD_PAYLOAD && left >= size_at(offset) &&
           st_get32(record) == record_checksum(record, record + RECORD_PAYLOAD);
}

bool st_backlog_was_kept(void) {
    return was_kept;
}

/* After a power cut the RAM holds noise, and a boot loader may have used it. */
static int check_backlog(void) {
    was_kept = backlog->magic == MAGIC && backlog->crc == checksum() && backlog->first <= backlog->end &&
               backlog->end <= sizeof backlog->records;
    if (!was_kept) {
        memset(backlog, 0, sizeof *backlog);
        backlog->magic = MAGIC;
    }
    size_t whole = backlog->first;
    while (whole < backlog->end && is_whole_at(whole)) {
        whole += size_at(whole);
    }
    if (whole < backlog->end) {
        backlog->losses |= UINT32_C(1) << SEALTRAIL_LOST_BACKLOG;
        backlog->end = (uint16_t)whole;
    }
    if (backlog->first == backlog->end) {
        backlog->first = backlog->end = 0;
    }
    backlog->crc = checksum();
    is_checked = true;
    return 0;
}

SYS_INIT(check_backlog, PRE_KERNEL_1, 0);
