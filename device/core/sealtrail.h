/* Sealtrail's signer: forward-secure signatures on log entries, with no heap and no operating system.
 *
 * Calls on one signer must not overlap, and none may come from an interrupt. */
#ifndef SEALTRAIL_H
#define SEALTRAIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Only FLRSHA is forward-secure. The others sign with one fixed key. */
#define SEALTRAIL_SCHEME_FLRSHA 1
#define SEALTRAIL_SCHEME_LRSHA 2
#define SEALTRAIL_SCHEME_ESEM 3
#define SEALTRAIL_SCHEME_ESEM2 4

#define SEALTRAIL_SUITE_ASCON 1
#define SEALTRAIL_SUITE_AES_SHA256 2

/* How a device knows, after a power cut, which entry was its last. */
#define SEALTRAIL_MODE_PIPE 1   /* It does not: only a clean stop is recorded. */
#define SEALTRAIL_MODE_TALLY 2  /* It marks storage before it sends each entry. */
#define SEALTRAIL_MODE_OUTBOX 3 /* It stores each entry, and sends it until a gateway acknowledges it. */

/* Build settings, which must be the same in every file of a build. Firmware defines SEALTRAIL_SCHEME as one scheme,
 * SEALTRAIL_SUITE as one suite and SEALTRAIL_MODE as one mode, and links those alone; 0 links all.
 * SEALTRAIL_SELF_TEST, when defined, makes sealtrail_start check the cryptography against known answers. */
#ifndef SEALTRAIL_SCHEME
#define SEALTRAIL_SCHEME SEALTRAIL_SCHEME_FLRSHA
#endif
#if SEALTRAIL_SCHEME < 0 || SEALTRAIL_SCHEME > SEALTRAIL_SCHEME_ESEM2
#error "SEALTRAIL_SCHEME is 1 (flrsha), 2 (lrsha), 3 (esem), 4 (esem2) or 0 (all)"
#endif
/* With 1, ESEM2 reads the table that `sealtrail provision --table-out` wrote, which the firmware must link. With 0 it
 * derives each entry, for the same signature. Which entries are read is secret, and a cache would give that away. */
#ifndef SEALTRAIL_ESEM2_TABLE
#if defined(__AVR__) && SEALTRAIL_SCHEME == SEALTRAIL_SCHEME_ESEM2
#define SEALTRAIL_ESEM2_TABLE 1
#else
#define SEALTRAIL_ESEM2_TABLE 0
#endif
#endif
#if defined(ARDUINO) && !defined(SEALTRAIL_SUITE)
#define SEALTRAIL_SUITE SEALTRAIL_SUITE_ASCON
#endif
#ifndef SEALTRAIL_SUITE
#define SEALTRAIL_SUITE 0
#endif
#ifndef SEALTRAIL_MODE
#define SEALTRAIL_MODE 0
#endif
#ifndef SEALTRAIL_MAX_SHARES
#define SEALTRAIL_MAX_SHARES 8
#endif
/* The most bytes of a source's name that sealtrail_lost signs, up to 255. It takes as many of the stack. */
#ifndef SEALTRAIL_MAX_SOURCE
#define SEALTRAIL_MAX_SOURCE 32
#endif
#if SEALTRAIL_MAX_SOURCE > 255
#error "SEALTRAIL_MAX_SOURCE is at most 255"
#endif
#ifndef SEALTRAIL_MAX_WRITE_SIZE
#ifdef __AVR__
#define SEALTRAIL_MAX_WRITE_SIZE 1
#else
#define SEALTRAIL_MAX_WRITE_SIZE 32
#endif
#endif

#if SEALTRAIL_ESEM2_TABLE && SEALTRAIL_SCHEME != SEALTRAIL_SCHEME_ESEM2
#error "SEALTRAIL_ESEM2_TABLE needs SEALTRAIL_SCHEME set to 4"
#endif

/* Severities, as in syslog. */
enum {
    SEALTRAIL_EMERGENCY,
    SEALTRAIL_ALERT,
    SEALTRAIL_CRITICAL,
    SEALTRAIL_ERROR,
    SEALTRAIL_WARNING,
    SEALTRAIL_NOTICE,
    SEALTRAIL_INFO,
    SEALTRAIL_DEBUG
};

/* What a call returns. The numbers never change; sealtrail_explain says what to do about each. */
typedef uint8_t sealtrail_status;
enum {
    SEALTRAIL_OK = 0,
    SEALTRAIL_IDLE = 1, /* No error: sealtrail_transmit had nothing to send. */

    /* The call is refused, and the signer carries on. */
    SEALTRAIL_ERR_ARGUMENT = 2,
    SEALTRAIL_ERR_FULL = 3,
    SEALTRAIL_ERR_TOO_LONG = 4,

    /* The device signs no more, for good. Its outbox still drains. */
    SEALTRAIL_ERR_EXHAUSTED = 5,
    SEALTRAIL_ERR_CLOSED = 6,

    /* The signer has wiped its RAM and halted, until the next sealtrail_start. An outbox outlives a link error. */
    SEALTRAIL_ERR_STOPPED = 7,
    SEALTRAIL_ERR_STORAGE = 8,
    SEALTRAIL_ERR_LINK = 9,

    /* sealtrail_start has halted before any write. */
    SEALTRAIL_ERR_NO_KEY = 10,
    SEALTRAIL_ERR_DAMAGED = 11,
    SEALTRAIL_ERR_VERSION = 12,
    SEALTRAIL_ERR_SCHEME = 13,
    SEALTRAIL_ERR_SUITE = 14,
    SEALTRAIL_ERR_SHARES = 15,
    SEALTRAIL_ERR_MODE = 16,
    SEALTRAIL_ERR_LAYOUT = 17,
    SEALTRAIL_ERR_SELF_TEST = 18,
    SEALTRAIL_ERR_TABLE = 19,

    /* On Zephyr: the provider's library failed. The signer has wiped its RAM and halted, as at a power cut. */
    SEALTRAIL_ERR_PROVIDER = 20
};

/* A region of raw storage; offsets count from its start. Each callback returns 0 on success, and only once its effect
 * would survive a power cut. The signer programs whole, aligned write blocks and erases whole, aligned erase units. */
typedef struct {
    void *context;
    int (*read)(void *context, size_t offset, uint8_t *bytes, size_t length);
    int (*program)(void *context, size_t offset, const uint8_t *bytes, size_t length);
    int (*erase)(void *context, size_t offset, size_t length);
    size_t size;           /* A multiple of erase_size. */
    size_t erase_size;     /* A multiple of write_size. An outbox needs two units, and an entry must fit in one. */
    uint8_t write_size;    /* A power of two, up to SEALTRAIL_MAX_WRITE_SIZE. */
    uint8_t erase_value;   /* 0xff or 0x00. */
    bool bit_programmable; /* write_size is 1, and a byte may be programmed again to change more of its bits. */
} sealtrail_medium;

/* All that the signer asks of a platform. It must outlive the signer. */
typedef struct {
    uint8_t mode;
    const sealtrail_medium *keys;
    const sealtrail_medium *outbox; /* In SEALTRAIL_MODE_OUTBOX only. */
    void *context;
    /* Takes the next piece of a frame, and may buffer it. Returns 0 on success. */
    int (*send)(void *context, const uint8_t *bytes, size_t length);
    /* Returns 0 once every byte sent is beyond the reach of a power cut. NULL if send does not buffer. */
    int (*flush)(void *context);
    /* Gives the time in milliseconds, below 2^48. Returns true for Unix time, false for uptime. */
    bool (*now)(void *context, uint64_t *milliseconds);
    /* Returns when power is stable enough to write a key slot. May be NULL. */
    void (*wait_for_power)(void *context);
    /* The link may carry stray bytes before a start, as a UART does at reset. */
    bool noisy_link;
} sealtrail_port;

/* What the key schedule needs to know of a device. Public. */
typedef struct {
    uint8_t device_id[16];
    uint8_t scheme;
    uint8_t suite;
    uint8_t shares;
} sealtrail_identity;

/* The key of one index. Secret. y and r are sums of at most eight 252-bit numbers, not yet reduced. */
typedef struct {
    uint8_t y[32];
    uint8_t r[32];
    uint8_t x[16];
} sealtrail_one_time_key;

/* Private: the room that the linked schemes need for their working keys. */
#if SEALTRAIL_SCHEME == SEALTRAIL_SCHEME_FLRSHA
#define ST_KEYS_ROOM (16 * SEALTRAIL_MAX_SHARES)
#elif SEALTRAIL_SCHEME == SEALTRAIL_SCHEME_LRSHA
#define ST_KEYS_ROOM (16 * SEALTRAIL_MAX_SHARES + 32)
#else
#define ST_KEYS_ROOM (32 * SEALTRAIL_MAX_SHARES + 48)
#endif

/* A signer's state. Its fields are private. Never copy it: two signatures at one index give away that index's key,
 * which outside FLRSHA is the device's only key. */
typedef struct {
    const sealtrail_port *port;
    sealtrail_status halted;
    uint8_t cause;   /* Of the next epoch record. */
    bool unreleased; /* The slot's record has still to be sent or queued. */
    bool closed;
    bool prepared; /* `key` is that of `index`. */
    uint16_t epoch_mask;
    uint32_t index; /* The next to be signed. */
    uint32_t last;  /* For the next epoch record. */
    uint32_t limit;
    uint32_t dropped;
    uint32_t id_crc; /* The CRC register after the device id, with which every frame begins. */
    size_t slot;
    size_t slot_size;
    size_t trailer; /* Where, within a slot, the tally or the stop note begins. */
    sealtrail_identity identity;
#if SEALTRAIL_MODE == 0 || SEALTRAIL_MODE == SEALTRAIL_MODE_OUTBOX
    size_t head;   /* Where the next record goes. */
    size_t tail;   /* The oldest record not acknowledged. */
    size_t cursor; /* The next record to send. */
    uint8_t received_length;
    uint8_t received[15];
#endif
    uint8_t keys[ST_KEYS_ROOM]; /* Secret. */
    sealtrail_one_time_key key; /* Secret. */
} sealtrail_signer;

/* Recovers from whatever stopped the last run, and opens a new epoch with a signed record. */
sealtrail_status sealtrail_start(sealtrail_signer *signer, const sealtrail_port *port);

/* Signs one entry, and sends or queues it. An entry that the outbox refuses is counted as dropped. */
sealtrail_status sealtrail_log(sealtrail_signer *signer, uint8_t severity, const void *payload, uint16_t length);

/* Optional, for idle time: does all of the next entry's work that does not need its payload. */
sealtrail_status sealtrail_prepare(sealtrail_signer *signer);

/* Signs an empty entry, which shows that the device is alive and that its log reaches this far. */
sealtrail_status sealtrail_heartbeat(sealtrail_signer *signer);

/* Signs a count of entries that the application lost. With a full outbox, the count waits in RAM. */
sealtrail_status sealtrail_dropped(sealtrail_signer *signer, uint32_t count);

/* As sealtrail_log, for a payload that is a source's name, a tab, and the message. The name is 1 to 255 bytes of UTF-8
 * with no control character. */
sealtrail_status sealtrail_log_sourced(sealtrail_signer *signer, uint8_t severity, const void *payload,
                                       uint16_t length);

/* How far a message in parts has got. Zero it before the first part; the last part zeroes it again. */
typedef struct {
    uint32_t first; /* The index of the first part that was signed, or 0. */
    uint16_t count; /* Of the parts so far. */
} sealtrail_parts;

#define SEALTRAIL_PART_HEAD_SIZE 7
#define SEALTRAIL_PART_LAST 1    /* The message ends with this part. */
#define SEALTRAIL_PART_SOURCED 2 /* The piece begins with a source's name and a tab. */

/* Signs the next piece of a message that is too long for one entry. The piece starts SEALTRAIL_PART_HEAD_SIZE bytes
 * into `buffer`, the call fills in those bytes, and `length` counts both. A part that the outbox refuses is counted as
 * dropped, and leaves a hole in the message: go on with the next. */
sealtrail_status sealtrail_log_part(sealtrail_signer *signer, sealtrail_parts *parts, uint8_t severity, uint8_t flags,
                                    uint8_t *buffer, uint16_t length);

/* Why input never reached the signer, or may not have. */
enum {
    SEALTRAIL_LOST_STOPPED = 1,    /* It was still queued at a stop or a reboot. */
    SEALTRAIL_LOST_HALTED = 2,     /* Logging was switched off. */
    SEALTRAIL_LOST_FILTERED = 3,   /* A filter was changed, and keeps some out. */
    SEALTRAIL_LOST_BACKLOG = 4,    /* What was kept across a crash did not survive it. */
    SEALTRAIL_LOST_GONE = 5,       /* A file or a journal went before its end was known to be read. */
    SEALTRAIL_LOST_PLACE = 6,      /* The reader is not sure of its place: input may be left out, or repeated. */
    SEALTRAIL_LOST_UNREADABLE = 7, /* It is there, and cannot be read. */
    SEALTRAIL_LOST_OVERRUN = 8     /* It came faster than it could be taken. */
};

/* Signs that input was lost, which an audit shows as a finding. `count` is 0 if it is not known; any other is then
 * signed as by sealtrail_dropped too. `source` may be NULL. No order can erase this entry, so keep secrets out of it.
 * After SEALTRAIL_ERR_FULL nothing is signed or remembered: call it again when there is room. */
sealtrail_status sealtrail_lost(sealtrail_signer *signer, uint8_t cause, uint32_t count, const char *source);

/* Why a device was reset. They are bits, with the values that Zephyr's hwinfo gives them. */
#define SEALTRAIL_RESET_PIN 0x0001u
#define SEALTRAIL_RESET_SOFTWARE 0x0002u
#define SEALTRAIL_RESET_BROWNOUT 0x0004u
#define SEALTRAIL_RESET_POWER_ON 0x0008u
#define SEALTRAIL_RESET_WATCHDOG 0x0010u
#define SEALTRAIL_RESET_DEBUG 0x0020u
#define SEALTRAIL_RESET_SECURITY 0x0040u
#define SEALTRAIL_RESET_LOW_POWER_WAKE 0x0080u
#define SEALTRAIL_RESET_CPU_LOCKUP 0x0100u
#define SEALTRAIL_RESET_PARITY 0x0200u
#define SEALTRAIL_RESET_PLL 0x0400u
#define SEALTRAIL_RESET_CLOCK 0x0800u
#define SEALTRAIL_RESET_HARDWARE 0x1000u
#define SEALTRAIL_RESET_USER 0x2000u
#define SEALTRAIL_RESET_TEMPERATURE 0x4000u
#define SEALTRAIL_MAX_BOOT_HASH 64
#define SEALTRAIL_MAX_BOOT_VERSION 64

/* Signs why the device was reset (0 if that is not known), and the version and hash of its firmware. Either may be
 * NULL, and a longer version is cut. After SEALTRAIL_ERR_FULL, call it again when there is room. */
sealtrail_status sealtrail_boot(sealtrail_signer *signer, uint32_t reset_causes, const char *version,
                                const uint8_t *hash, uint8_t hash_length);

/* Returns once all that was sent has left the link's buffers. */
sealtrail_status sealtrail_flush(sealtrail_signer *signer);

/* Stops cleanly: flushes, records the last index if nothing else does, and wipes the keys from RAM.
 * SEALTRAIL_ERR_FULL: it has stopped, and a count of dropped entries could not be signed. See sealtrail_lost. */
sealtrail_status sealtrail_stop(sealtrail_signer *signer);

/* Ends the device's life: signs a close entry and erases the seeds. It cannot be undone. */
sealtrail_status sealtrail_close(sealtrail_signer *signer);

/* Outbox only. Sends the oldest frame not yet sent, or returns SEALTRAIL_IDLE. */
sealtrail_status sealtrail_transmit(sealtrail_signer *signer);

/* Outbox only. Takes bytes from the gateway, in pieces of any size, and frees the frames that they acknowledge. */
sealtrail_status sealtrail_receive(sealtrail_signer *signer, const uint8_t *bytes, size_t length);

/* Outbox only. Makes sealtrail_transmit begin again at the oldest frame not acknowledged. Call it on a timer. */
sealtrail_status sealtrail_resend(sealtrail_signer *signer);

/* Outbox only. Whether any frame waits for its acknowledgement. */
bool sealtrail_unacknowledged(const sealtrail_signer *signer);

/* Writes a status's name and what to do about it, cut to fit `size` bytes with its NUL. Returns `text`. */
#define SEALTRAIL_EXPLANATION_SIZE 128
char *sealtrail_explain(sealtrail_status status, char *text, size_t size);

/* A new device's key, for the provisioner. */
typedef struct {
    sealtrail_identity identity;
    uint8_t mode;
    uint32_t epoch_length;    /* W: a power of two from 2 to 65,536. */
    uint32_t index_limit;     /* J: a multiple of W. */
    const uint8_t *seeds;     /* Secret: 16 bytes a share. */
    const uint8_t *fixed_key; /* Secret: y, 32 bytes, below 2^252. NULL in FLRSHA. */
} sealtrail_factory;

/* The bytes that one slot of this key takes on the medium, which must hold two. 0 if key or geometry is not valid. */
uint32_t sealtrail_slot_size(const sealtrail_medium *keys, const sealtrail_factory *factory);

/* Erases the medium and writes the factory slot. A key that has ever signed must never be written again. */
sealtrail_status sealtrail_format(const sealtrail_medium *keys, const sealtrail_factory *factory);

#ifdef __cplusplus
}
#endif

#endif
