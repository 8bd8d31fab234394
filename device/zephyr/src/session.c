/* The one signer, and the lock under which threads take turns with it. */
#include "module.h"
#include "providers/require.h"
#include "signer.h"

#include <errno.h>
#include <zephyr/init.h>
#include <zephyr/logging/log.h>

LOG_MODULE_REGISTER(sealtrail, LOG_LEVEL_ERR);

static K_MUTEX_DEFINE(lock);
static sealtrail_signer the_signer;
static atomic_ptr_t holder; /* The mutex lets its owner in again, and the signer must not. */
static bool has_provider_failed;
static int64_t restart_due;
static int64_t last_entry;

static atomic_t halted = ATOMIC_INIT(SEALTRAIL_ERR_STOPPED);
static atomic_t drivers_ready;
static atomic_t panicking;
static atomic_t crashed;

static struct k_spinlock clock_lock;
static uint64_t unix_time_at_boot;
static bool clock_is_set;

void sealtrail_zephyr_set_time(uint64_t unix_milliseconds) {
    const k_spinlock_key_t key = k_spin_lock(&clock_lock);

    unix_time_at_boot = unix_milliseconds - (uint64_t)k_uptime_get();
    clock_is_set = true;
    k_spin_unlock(&clock_lock, key);
}

static bool now(void *context, uint64_t *milliseconds) {
    const k_spinlock_key_t key = k_spin_lock(&clock_lock);
    const bool is_unix = clock_is_set;

    ARG_UNUSED(context);
    *milliseconds = unix_time_at_boot + (uint64_t)k_uptime_get();
    k_spin_unlock(&clock_lock, key);
    return is_unix;
}

static void wait_for_power(void *context) {
    const int64_t left = CONFIG_SEALTRAIL_POWER_SETTLE_MS - k_uptime_get();

    ARG_UNUSED(context);
    if (left > 0 && st_session_is_panicking()) {
        k_busy_wait((uint32_t)left * 1000);
    } else if (left > 0) {
        k_msleep((int32_t)left);
    }
}

sealtrail_status sealtrail_zephyr_status(void) {
    return (sealtrail_status)atomic_get(&halted);
}

static void halt(sealtrail_status status) {
    char text[SEALTRAIL_EXPLANATION_SIZE];
    const bool may_pass =
        status == SEALTRAIL_ERR_STORAGE || status == SEALTRAIL_ERR_LINK || status == SEALTRAIL_ERR_PROVIDER;

    restart_due = may_pass ? k_uptime_get() + CONFIG_SEALTRAIL_RETRY_MS : ST_NEVER;
    st_service_wake();
    if (atomic_set(&halted, status) == status || status == SEALTRAIL_ERR_STOPPED || status == SEALTRAIL_ERR_CLOSED) {
        return;
    }
    LOG_ERR("%s", sealtrail_explain(status, text, sizeof text));
    if (status >= SEALTRAIL_ERR_NO_KEY) {
        st_link_explain(sealtrail_explain(status, text, sizeof text));
    }
}

/* A halted signer writes and sends nothing, so what the provider gave in place of an answer never leaves RAM. */
void st_provider_failed(void) {
    has_provider_failed = true;
    st_halt(&the_signer, SEALTRAIL_ERR_PROVIDER);
}

/* An outbox outlives its link. A halted signer repeats its status, which must not put off the restart. */
bool st_session_note(sealtrail_status status) {
    const bool is_halt = status >= SEALTRAIL_ERR_EXHAUSTED && !(ST_HAS_OUTBOX && status == SEALTRAIL_ERR_LINK);

    if (is_halt && (!sealtrail_zephyr_status() || status == SEALTRAIL_ERR_STOPPED)) {
        halt(status);
    }
    return !sealtrail_zephyr_status();
}

bool st_session_note_entry(sealtrail_status status) {
    last_entry = k_uptime_get();
    return st_session_note(status);
}

static void start(void) {
    static sealtrail_medium keys, outbox;
    static const sealtrail_port port = {
        .mode = CONFIG_SEALTRAIL_MODE,
        .keys = &keys,
        .outbox = &outbox,
        .send = st_link_send,
        .flush = st_link_flush,
        .now = now,
        .wait_for_power = wait_for_power,
        .noisy_link = IS_ENABLED(CONFIG_SEALTRAIL_TRANSPORT_UART),
    };
    sealtrail_status status = st_link_open() ? st_flash_open(&keys, &outbox) : SEALTRAIL_ERR_LINK;

    if (!status) {
        has_provider_failed = false;
        status = sealtrail_start(&the_signer, &port);
        status = has_provider_failed ? SEALTRAIL_ERR_PROVIDER : status; /* The self-test only knows that it failed. */
    }
    if (status) {
        halt(status);
        return;
    }
    if (the_signer.index == 1) {
        st_backlog_forget_loss(
            SEALTRAIL_LOST_BACKLOG); /* A new key has no last run, whatever reset the programmer gave. */
    }
    /* With no room even for the restart record, the last run had none for its count of dropped messages either. */
    if (IS_ENABLED(CONFIG_SEALTRAIL_LOG_BACKEND) && ST_HAS_OUTBOX && the_signer.cause != ST_CAUSE_ROLL_OVER) {
        st_backlog_add_loss(SEALTRAIL_LOST_OVERRUN);
    }
    restart_due = ST_NEVER;
    last_entry = k_uptime_get();
    atomic_set(&halted, SEALTRAIL_OK);
    st_service_wake();
}

int st_session_enter(sealtrail_signer **signer, k_timeout_t timeout) {
    if (k_is_in_isr() || st_session_has_crashed()) {
        return -EPERM;
    }
    if (!atomic_get(&drivers_ready) || k_mutex_lock(&lock, st_session_is_panicking() ? K_NO_WAIT : timeout)) {
        return -EAGAIN;
    }
    if (st_session_is_held()) {
        k_mutex_unlock(&lock);
        return -EDEADLK;
    }
    atomic_ptr_set(&holder, k_current_get());
    st_log_check();
    if (k_uptime_get() >= restart_due) {
        start();
    }
    if (!sealtrail_zephyr_status()) {
        st_boot_sign(&the_signer);
    }
    if (!sealtrail_zephyr_status()) {
        st_backlog_sign(&the_signer);
    }
    *signer = &the_signer;
    return 0;
}

#if ST_IS_PULLED
#define pass_on st_link_wake
#else
/* After a panic no other thread may ever run, so the one that signed also sends. */
static void pass_on(void) {
    if (st_session_is_panicking()) {
#if ST_HAS_OUTBOX
        while (sealtrail_transmit(&the_signer) == SEALTRAIL_OK) {
        }
#endif
        st_link_flush(NULL);
    } else if (ST_HAS_OUTBOX && !st_service_is_thread(k_current_get())) {
        st_service_wake();
    }
}
#endif

void st_session_leave(void) {
    pass_on();
    atomic_ptr_set(&holder, NULL);
    k_mutex_unlock(&lock);
}

bool st_session_is_held(void) {
    return atomic_ptr_get(&holder) == k_current_get();
}

/* A count of dropped entries that a full outbox has no room for waits in the backlog. */
sealtrail_status st_session_stop(void) {
    const sealtrail_status status = sealtrail_stop(&the_signer);

    st_backlog_add_dropped(the_signer.dropped);
    the_signer.dropped = 0;
    st_session_note(SEALTRAIL_ERR_STOPPED);
    return status;
}

int st_session_describe(st_description *description, k_timeout_t timeout) {
    const int error = k_mutex_lock(&lock, timeout);

    if (!error) {
        *description =
            (st_description){the_signer.identity, the_signer.index, the_signer.limit, the_signer.dropped, false};
#if ST_HAS_OUTBOX
        description->has_unacknowledged = sealtrail_unacknowledged(&the_signer);
#endif
        k_mutex_unlock(&lock);
    }
    return error;
}

int64_t st_session_last_entry(void) {
    return last_entry;
}

int64_t st_session_restart_due(void) {
    return restart_due;
}

void st_session_panic(void) {
    atomic_set(&panicking, true);
}

void st_session_crash(void) {
    atomic_set(&crashed, true);
    st_session_panic();
}

bool st_session_is_panicking(void) {
    return atomic_get(&panicking);
}

bool st_session_has_crashed(void) {
    return atomic_get(&crashed);
}

static int note_drivers_ready(void) {
    atomic_set(&drivers_ready, true);
    return 0;
}

SYS_INIT(note_drivers_ready, APPLICATION, 0);
