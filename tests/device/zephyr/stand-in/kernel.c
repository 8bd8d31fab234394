/* Boot, time, threads and locks. Whatever would block in an interrupt aborts. */
#include "stand_in.h"

#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <zephyr/init.h>

int application_main(void);

_Thread_local bool stand_in_is_interrupt;
static _Thread_local k_tid_t current;
static int64_t booted_at;

/* Guards every kernel object, and is every spinlock. */
static pthread_mutex_t big_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

static int (*inits[STAND_IN_APPLICATION + 1][4])(void);
static k_tid_t static_threads[3];

long stand_in_setting(const char *name, long otherwise) {
    const char *text = getenv(name);

    return text ? strtol(text, NULL, 0) : otherwise;
}

size_t bin2hex(const uint8_t *bytes, size_t length, char *text, size_t size) {
    REQUIRE(size > 2 * length);
    for (size_t i = 0; i < length; i++) {
        snprintf(text + 2 * i, 3, "%02x", bytes[i]);
    }
    return 2 * length;
}

int64_t k_uptime_get(void) {
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000 - booted_at;
}

k_timepoint_t sys_timepoint_calc(k_timeout_t timeout) {
    return (k_timepoint_t){timeout.ticks < 0 ? INT64_MAX : k_uptime_get() + timeout.ticks};
}

k_timeout_t sys_timepoint_timeout(k_timepoint_t timepoint) {
    const int64_t left = timepoint.tick - k_uptime_get();

    return timepoint.tick == INT64_MAX ? K_FOREVER : K_MSEC(MAX(left, 0));
}

bool sys_timepoint_expired(k_timepoint_t timepoint) {
    return k_uptime_get() >= timepoint.tick;
}

void k_busy_wait(uint32_t microseconds) {
    usleep(microseconds);
}

int32_t k_usleep(int32_t microseconds) {
    REQUIRE(!k_is_in_isr());
    return usleep((useconds_t)microseconds);
}

int32_t k_msleep(int32_t milliseconds) {
    return k_usleep(milliseconds * 1000);
}

void k_yield(void) {
    sched_yield();
}

bool k_is_in_isr(void) {
    return stand_in_is_interrupt;
}

k_tid_t k_current_get(void) {
    return current;
}

k_spinlock_key_t k_spin_lock(struct k_spinlock *lock) {
    ARG_UNUSED(lock);
    return pthread_mutex_lock(&big_lock);
}

void k_spin_unlock(struct k_spinlock *lock, k_spinlock_key_t key) {
    ARG_UNUSED(lock);
    ARG_UNUSED(key);
    pthread_mutex_unlock(&big_lock);
}

static int unlock_with(int result) {
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&big_lock);
    return result;
}

/* With the big lock held. Returns false once the deadline has passed. */
static bool wait_for_change(k_timepoint_t deadline) {
    struct timespec soon;

    if (sys_timepoint_expired(deadline)) {
        return false;
    }
    clock_gettime(CLOCK_REALTIME, &soon);
    const long nanoseconds = soon.tv_nsec + 5000000;
    soon = (struct timespec){soon.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
    pthread_cond_timedwait(&changed, &big_lock, &soon);
    return true;
}

int k_mutex_lock(struct k_mutex *mutex, k_timeout_t timeout) {
    const k_timepoint_t deadline = sys_timepoint_calc(timeout);

    REQUIRE(!k_is_in_isr());
    pthread_mutex_lock(&big_lock);
    while (mutex->depth && mutex->owner != current) {
        if (!wait_for_change(deadline)) {
            return unlock_with(timeout.ticks ? -EAGAIN : -EBUSY);
        }
    }
    *mutex = (struct k_mutex){current, mutex->depth + 1};
    return unlock_with(0);
}

int k_mutex_unlock(struct k_mutex *mutex) {
    pthread_mutex_lock(&big_lock);
    REQUIRE(mutex->depth && mutex->owner == current);
    mutex->depth--;
    return unlock_with(0);
}

int k_sem_take(struct k_sem *semaphore, k_timeout_t timeout) {
    const k_timepoint_t deadline = sys_timepoint_calc(timeout);

    pthread_mutex_lock(&big_lock);
    while (!semaphore->count) {
        if (!wait_for_change(deadline)) {
            return unlock_with(-EAGAIN);
        }
    }
    semaphore->count--;
    return unlock_with(0);
}

void k_sem_give(struct k_sem *semaphore) {
    pthread_mutex_lock(&big_lock);
    semaphore->count += semaphore->count < semaphore->limit;
    unlock_with(0);
}

int k_msgq_put(struct k_msgq *queue, const void *item, k_timeout_t timeout) {
    REQUIRE(timeout.ticks == 0);
    pthread_mutex_lock(&big_lock);
    if (queue->put - queue->taken == queue->capacity) {
        return unlock_with(-ENOMSG);
    }
    memcpy(queue->items + queue->put++ % queue->capacity * queue->item_size, item, queue->item_size);
    return unlock_with(0);
}

int k_msgq_get(struct k_msgq *queue, void *item, k_timeout_t timeout) {
    REQUIRE(timeout.ticks == 0);
    pthread_mutex_lock(&big_lock);
    if (queue->put == queue->taken) {
        return unlock_with(-ENOMSG);
    }
    memcpy(item, queue->items + queue->taken++ % queue->capacity * queue->item_size, queue->item_size);
    return unlock_with(0);
}

static void *run_thread(void *thread) {
    current = thread;
    if (current->stack_info.size) {
        current->stack_info.start = (uintptr_t)&thread - current->stack_info.size;
    }
    current->entry(NULL, NULL, NULL);
    return NULL;
}

void stand_in_start_thread(k_tid_t thread) {
    pthread_t handle;

    REQUIRE(pthread_create(&handle, NULL, run_thread, thread) == 0);
}

void stand_in_add_thread(k_tid_t thread) {
    REQUIRE(!static_threads[1]);
    static_threads[static_threads[0] != NULL] = thread;
}

void stand_in_add_init(int (*function)(void), enum stand_in_level level) {
    size_t place = 0;

    while (inits[level][place]) {
        place++;
    }
    REQUIRE(place < 3);
    inits[level][place] = function;
}

int main(void) {
    static struct k_thread main_thread;

    current = &main_thread;
    booted_at = k_uptime_get();
    stand_in_power_up();
    for (int level = STAND_IN_PRE_KERNEL_1; level <= STAND_IN_APPLICATION; level++) {
        for (size_t place = 0; inits[level][place]; place++) {
            inits[level][place]();
        }
    }
    for (const k_tid_t *thread = static_threads; *thread; thread++) {
        stand_in_start_thread(*thread);
    }
    _exit(application_main());
}
