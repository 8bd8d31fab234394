/* As much of Zephyr's kernel as the module uses, on POSIX threads. A tick is a millisecond. */
#ifndef STAND_IN_KERNEL_H
#define STAND_IN_KERNEL_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define ARG_UNUSED(name) (void)(name)
#define BUILD_ASSERT _Static_assert
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define ARRAY_SIZE(array) (sizeof(array) / sizeof *(array))
#define STRINGIFY(value) #value
#define FUNC_NORETURN __attribute__((noreturn))
#define __printf_like(text, first) __attribute__((format(printf, text, first)))
#define printk(...) fprintf(stderr, __VA_ARGS__)
#define vprintk(...) vfprintf(stderr, __VA_ARGS__)
#define vsnprintk vsnprintf
#define snprintk snprintf

size_t bin2hex(const uint8_t *bytes, size_t length, char *text, size_t size);

/* 1 for a macro defined as 1, and otherwise 0, in #if too. */
#define IS_ENABLED(option) STAND_IN_PASTE(option)
#define STAND_IN_PASTE(value) STAND_IN_SPLIT(STAND_IN_COMMA_IF_##value)
#define STAND_IN_COMMA_IF_1 0,
#define STAND_IN_SPLIT(comma) STAND_IN_SECOND(comma 1, 0, 0)
#define STAND_IN_SECOND(first, second, ...) second

#define __noinit __attribute__((section("noinit_ram")))

typedef long atomic_t;
#define ATOMIC_INIT(value) (value)
#define atomic_get(target) __atomic_load_n(target, __ATOMIC_SEQ_CST)
#define atomic_inc(target) __atomic_fetch_add(target, 1, __ATOMIC_SEQ_CST)
#define atomic_dec(target) __atomic_fetch_sub(target, 1, __ATOMIC_SEQ_CST)
typedef void *_Atomic atomic_ptr_t;
#define atomic_ptr_get(target) (*(target))
#define atomic_ptr_set(target, value) (*(target) = (value))
static inline long atomic_set(atomic_t *target, long value) {
    return __atomic_exchange_n(target, value, __ATOMIC_SEQ_CST);
}

typedef struct {
    int64_t ticks;
} k_timeout_t;
typedef struct {
    int64_t tick;
} k_timepoint_t;

#define K_MSEC(milliseconds) ((k_timeout_t){milliseconds})
#define K_SECONDS(seconds) K_MSEC((seconds)*1000)
#define K_TICKS K_MSEC
#define K_TIMEOUT_EQ(a, b) ((a).ticks == (b).ticks)
#define K_NO_WAIT K_MSEC(0)
#define K_FOREVER K_MSEC(-1)

int64_t k_uptime_get(void);
k_timepoint_t sys_timepoint_calc(k_timeout_t timeout);
k_timeout_t sys_timepoint_timeout(k_timepoint_t timepoint);
bool sys_timepoint_expired(k_timepoint_t timepoint);
int32_t k_msleep(int32_t milliseconds);
int32_t k_usleep(int32_t microseconds);
void k_busy_wait(uint32_t microseconds);
void k_yield(void);
bool k_is_in_isr(void);
#define k_can_yield() (!k_is_in_isr())
#define k_is_pre_kernel() false
#define k_is_user_context() false

/* These only tell an interrupt from a thread. */
#define irq_lock() ((unsigned)k_is_in_isr())
#define irq_unlock(key) (void)(key)
#define arch_irq_unlocked(key) (!(key))

/* A thread has the host's stack, and `start` is where one of its declared size would end. */
typedef struct k_thread {
    void (*entry)(void *, void *, void *);
    struct {
        size_t size;
        uintptr_t start;
    } stack_info;
} * k_tid_t;

k_tid_t k_current_get(void);
void stand_in_add_thread(k_tid_t thread);

#define K_THREAD_DEFINE(name, stack_size, function, ...)                                                               \
    static struct k_thread name##_object = {function, {stack_size, 0}};                                                \
    static __attribute__((constructor)) void name##_add(void) {                                                        \
        stand_in_add_thread(&name##_object);                                                                           \
    }                                                                                                                  \
    const k_tid_t name = &name##_object

struct k_mutex {
    k_tid_t owner;
    unsigned depth;
};
#define K_MUTEX_DEFINE(name) struct k_mutex name
int k_mutex_lock(struct k_mutex *mutex, k_timeout_t timeout);
int k_mutex_unlock(struct k_mutex *mutex);

struct k_sem {
    unsigned count;
    unsigned limit;
};
#define K_SEM_DEFINE(name, count, limit) struct k_sem name = {count, limit}
int k_sem_take(struct k_sem *semaphore, k_timeout_t timeout);
void k_sem_give(struct k_sem *semaphore);

/* Never waits. */
struct k_msgq {
    char *items;
    size_t item_size, capacity, taken, put;
};
#define K_MSGQ_DEFINE(name, item_size, capacity, alignment)                                                            \
    struct k_msgq name = {(char[(item_size) * (capacity)]){0}, item_size, capacity, 0, 0}
int k_msgq_put(struct k_msgq *queue, const void *item, k_timeout_t timeout);
int k_msgq_get(struct k_msgq *queue, void *item, k_timeout_t timeout);

struct k_spinlock {
    bool held;
};
typedef int k_spinlock_key_t;
k_spinlock_key_t k_spin_lock(struct k_spinlock *lock);
void k_spin_unlock(struct k_spinlock *lock, k_spinlock_key_t key);

#endif
