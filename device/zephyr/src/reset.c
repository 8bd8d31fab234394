/* The ways in which a run ends: a reboot, a power-off, a failed assertion and a fatal error. The linker puts the
 * wrappers in. Each may run on a small stack, so none signs by itself. */
#include "module.h"

#include <stdarg.h>
#include <string.h>
#include <zephyr/fatal.h>
#include <zephyr/logging/log_ctrl.h>
#include <zephyr/sys/reboot.h>

#ifdef CONFIG_SEALTRAIL_STOP_AT_RESET
#define WAIT K_MSEC(CONFIG_SEALTRAIL_RESET_WAIT_MS)

static bool may_wait(void) {
    const unsigned key = irq_lock();

    irq_unlock(key);
    return arch_irq_unlocked(key) && k_can_yield() && !st_session_is_panicking() && !st_session_is_held();
}

#ifdef CONFIG_REBOOT
FUNC_NORETURN void __real_sys_reboot(int type);

/* What cannot be signed in time goes to the backlog, for the next boot. */
FUNC_NORETURN void __wrap_sys_reboot(int type) {
    if (may_wait()) {
        (void)st_log_catch_up(WAIT);
        st_service_stop(WAIT);
    }
    st_log_rescue();
    __real_sys_reboot(type);
}
#endif

#ifdef CONFIG_POWEROFF
FUNC_NORETURN void __real_sys_poweroff(void);

/* No backlog outlives this. */
FUNC_NORETURN void __wrap_sys_poweroff(void) {
    if (may_wait()) {
        if (!st_log_catch_up(WAIT)) {
            st_backlog_add_loss(SEALTRAIL_LOST_STOPPED);
        }
        st_service_stop(WAIT);
    }
    __real_sys_poweroff();
}
#endif
#endif

#if defined(CONFIG_SEALTRAIL_SIGN_ASSERTIONS) || defined(CONFIG_SEALTRAIL_FATAL_HANDLER)
/* As critical, it outranks every message of the logger in a full backlog. */
static void keep_cause(const char *format, va_list arguments) {
    char text[160];

    vsnprintk(text, sizeof text, format, arguments);
    const char *start = text + (text[0] == '\t');
    size_t length = strlen(start);
    length -= length && start[length - 1] == '\n';
    st_backlog_add(SEALTRAIL_CRITICAL, (const uint8_t *)start, length);
}
#endif

#ifdef CONFIG_SEALTRAIL_SIGN_ASSERTIONS
/* Zephyr's own does no more than vprintk. */
void __wrap_assert_print(const char *format, ...) {
    va_list arguments;

    if (!k_is_user_context()) {
        va_start(arguments, format);
        keep_cause(format, arguments);
        va_end(arguments);
    }
    va_start(arguments, format);
    vprintk(format, arguments);
    va_end(arguments);
}
#endif

#ifdef CONFIG_SEALTRAIL_FATAL_HANDLER
static __printf_like(1, 2) void keep_summary(const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    keep_cause(format, arguments);
    va_end(arguments);
}

void k_sys_fatal_error_handler(unsigned int reason, const struct arch_esf *frame) {
    st_session_crash();
    LOG_PANIC();
#ifdef CONFIG_ARM
    keep_summary("fatal error %u, pc 0x%08x, lr 0x%08x", reason, frame ? frame->basic.pc : 0,
                 frame ? frame->basic.lr : 0);
#else
    ARG_UNUSED(frame);
    keep_summary("fatal error %u", reason);
#endif
    sys_reboot(SYS_REBOOT_WARM);
}
#endif
