/* What the module's files share. */
#ifndef SEALTRAIL_ZEPHYR_MODULE_H
#define SEALTRAIL_ZEPHYR_MODULE_H

#include <sealtrail_zephyr.h>

#define ST_HAS_OUTBOX IS_ENABLED(CONFIG_SEALTRAIL_MODE_OUTBOX)
#define ST_IS_PULLED (IS_ENABLED(CONFIG_SEALTRAIL_NETWORK) || IS_ENABLED(CONFIG_SEALTRAIL_TRANSPORT_RADIO))
#define ST_NEVER INT64_MAX

/* Device id, header, signature and CRC, then what COBS and the delimiter add. */
#define ST_FRAME_SIZE(payload) ((payload) + 80 + ((payload) + 80) / 254 + 2)

/* session.c: the one signer and its lock. */

/* Takes the lock, starts the signer if that is due, and signs the backlog. Errors as in sealtrail_zephyr.h. */
int st_session_enter(sealtrail_signer **signer, k_timeout_t timeout);
void st_session_leave(void);

/* Whether the calling thread is between those two. */
bool st_session_is_held(void);

/* Every status that the signer returns goes through here. Returns whether it still signs. */
bool st_session_note(sealtrail_status status);

/* The same for a call that tried to sign an entry. */
bool st_session_note_entry(sealtrail_status status);

/* With the lock held. The uptimes are in milliseconds. */
sealtrail_status st_session_stop(void);
int64_t st_session_last_entry(void);
int64_t st_session_restart_due(void);

typedef struct {
    sealtrail_identity identity; /* Zeros until a key has been read. */
    uint32_t next_index;
    uint32_t index_limit;
    uint32_t unsigned_drops;
    bool has_unacknowledged;
} st_description;

/* Signs nothing, and so needs little stack. Returns 0, or an error of k_mutex_lock. */
int st_session_describe(st_description *description, k_timeout_t timeout);

/* After a panic nothing sleeps. After a crash nothing is signed either. */
void st_session_panic(void);
void st_session_crash(void);
bool st_session_is_panicking(void);
bool st_session_has_crashed(void);

/* backlog.c: what waits to be signed. Every addition is fit for an interrupt. */
void st_backlog_add(uint8_t severity, const uint8_t *payload, size_t length);
void st_backlog_add_dropped(uint32_t count);
void st_backlog_add_loss(uint8_t cause);
void st_backlog_forget_loss(uint8_t cause);
size_t st_backlog_used(void);
void st_backlog_sign(sealtrail_signer *signer);

/* Takes what sealtrail_log_part does, and counts the part. `message` tells one message's parts from the next one's. */
void st_backlog_add_part(sealtrail_parts *parts, uint8_t message, uint8_t severity, uint8_t flags, uint8_t *buffer,
                         size_t length);

/* Whether this boot found the backlog as an earlier one left it. */
bool st_backlog_was_kept(void);

/* boot.c. Signs the boot entry, unless that is done. */
void st_boot_sign(sealtrail_signer *signer);

#ifdef CONFIG_SEALTRAIL_LOG_BACKEND
#define ST_LOG_BACKEND_NAME "log_backend_sealtrail"

/* log_backend.c */
uint32_t st_log_queued(void);
bool st_log_is_active(void);
bool st_log_is_wanted(uint8_t level);

/* The lowest level at which a source's messages are signed, as the filters stand. */
uint32_t st_log_level_of(uint32_t domain, int16_t source);

/* log_watch.c */
void st_log_note_seen(void);

/* How many messages the logger has handed to its backends. */
uint32_t st_log_handled(void);

/* Notes a loss if no backend of ours is switched on. */
void st_log_check(void);

/* log_queue.c */

/* Waits until the logger has handed over all that it held at the call. Returns whether it has. */
bool st_log_catch_up(k_timeout_t timeout);

/* At the end of a run, moves what is left into the backlog. Fit for an interrupt. */
void st_log_rescue(void);
#else
#define st_log_check() ((void)0)
#define st_log_catch_up(timeout) ((void)(timeout), true)
#define st_log_queued() 0
#define st_log_rescue() ((void)0)
#endif

/* service.c: the thread for heartbeats, restarts and the outbox. */
void st_service_wake(void);
bool st_service_is_thread(k_tid_t thread);

/* Stops the signer on that thread's stack. */
void st_service_stop(k_timeout_t timeout);

/* flash.c */
sealtrail_status st_flash_open(sealtrail_medium *keys, sealtrail_medium *outbox);

/* link_uart.c, link_callback.c or link_pull.c */
bool st_link_open(void);
int st_link_send(void *context, const uint8_t *bytes, size_t length);
int st_link_flush(void *context);

/* Tells whoever watches the link why no frames come. */
void st_link_explain(const char *text);

#if ST_IS_PULLED
/* Says that the outbox may have grown. */
void st_link_wake(void);

/* Waits for the next frame or datagram. Gives its length, 0 at the timeout, or an error of st_session_enter. -EMSGSIZE
 * passes over one that is too long, which stays in the outbox. */
int st_link_pull(uint8_t *buffer, size_t room, k_timeout_t timeout);

/* For the thread that pulls: takes what the gateway sent, or goes back to the oldest entry not acknowledged. */
void st_link_receive(const uint8_t *bytes, size_t length);
void st_link_begin_again(void);
#else
/* Hands on what has been received. Returns whether the link depends on being polled. */
bool st_link_poll(void);
#endif

/* network.c */
#ifdef CONFIG_SEALTRAIL_NETWORK
bool st_network_is_thread(k_tid_t thread);

/* Why the last connection ended, or 0 once the present one has been answered. */
int st_network_error(void);
#else
#define st_network_is_thread(thread) false
#endif

#endif
