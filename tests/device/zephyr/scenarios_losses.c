/* Applications that do what could lose a message. What they send is judged in tests/module/losses.rs. */
#include "scenarios.h"

#include <zephyr/fatal.h>
#include <zephyr/logging/log.h>
#include <zephyr/logging/log_ctrl.h>
#include <zephyr/sys/reboot.h>

LOG_MODULE_REGISTER(app, LOG_LEVEL_DBG);

static void queue_two(void) {
    wait_for_start();
    stand_in_pause_logger(stand_in_setting("STARVED", 0));
    LOG_INF("first");
    LOG_INF("second");
}

/* The host's frames are larger than a device's, so this stands for a work queue's 1,024 bytes. */
static void on_small_stack(void (*entry)(void *, void *, void *)) {
    static struct k_thread thread;

    thread = (struct k_thread){entry, {1024, 0}};
    stand_in_start_thread(&thread);
    for (;;) {
        k_msleep(1000);
    }
}

static void end_by_stop(void) {
    queue_two();
    stop();
}

static void end_by_close(void) {
    queue_two();
    REQUIRE(sealtrail_zephyr_close(K_FOREVER) == 0);
}

static void end_by_power_off(void) {
    queue_two();
    sys_poweroff();
}

static void reboot(void *first, void *second, void *third) {
    ARG_UNUSED(first), ARG_UNUSED(second), ARG_UNUSED(third);
    stand_in_is_interrupt = stand_in_setting("IN_INTERRUPT", 0);
    sys_reboot(SYS_REBOOT_COLD);
}

static void end_by_reboot(void) {
    queue_two();
    on_small_stack(reboot);
}

static void event_after_messages(void) {
    queue_two();
    audit("third");
}

static void panic(void *first, void *second, void *third) {
    ARG_UNUSED(first), ARG_UNUSED(second), ARG_UNUSED(third);
    log_panic();
    LOG_ERR("third");
}

static void panic_on_small_stack(void) {
    queue_two();
    stand_in_pause_logger(true);
    on_small_stack(panic);
}

static void halt_backend(void) {
    const struct log_backend *backend = log_backend_get_by_name("log_backend_sealtrail");

    audit("started");
    backend->cb->active = false;
    LOG_INF("unseen");
    LOG_INF("unseen too");
    stand_in_settle();
    backend->cb->active = true;
    LOG_INF("seen");
    stop();
}

static void halt_every_backend(void) {
    audit("started");
    log_backend_get(0)->cb->active = log_backend_get(1)->cb->active = false;
    LOG_INF("unseen");
    stop();
}

static void filter(void) {
    const struct log_backend *ours = log_backend_get_by_name("log_backend_sealtrail");
    const long way = stand_in_setting("WAY", 0);
    const uint32_t level = (uint32_t)stand_in_setting("LEVEL", 0);

    audit("started");
    if (way == 2) {
        log_backend_enable(ours, NULL, level);
    } else {
        log_filter_set(way ? NULL : ours, 0, 0, level);
    }
    LOG_INF("info");
    LOG_INF("info again");
    stand_in_settle();
    log_filter_set(NULL, 0, 0, LOG_LEVEL_DBG);
    stop();
}

static void failed_assertion(void) {
#ifdef CONFIG_SEALTRAIL_FATAL_HANDLER
    wait_for_start();
    stand_in_pause_logger(true);
    for (int i = 0; i < 9; i++) {
        LOG_ERR("%0150d", i);
    }
    assert_print("ASSERTION FAIL [%s] @ %s:%d\n", "pressure < 9", "pump.c", 7);
    stand_in_is_interrupt = true;
    LOG_ERR("the registers");
    k_sys_fatal_error_handler(4, NULL);
#endif
}

static int fault(void) {
    stand_in_is_interrupt = true;
    log_panic();
    stand_in_warm_reset();
}

static void fault_while_signing(void) {
    wait_for_start();
    stand_in_on_flash_write = fault;
    LOG_INF("cut short");
    stand_in_settle();
}

#ifdef CONFIG_SEALTRAIL_PROVIDER_PSA
#include <psa/crypto.h>

/* How many more of the library's calls succeed before its heap is used up. Negative for all. */
static _Atomic long calls_left = -1;

static bool has_heap(void) {
    return calls_left < 0 || (calls_left && calls_left--);
}

static __attribute__((constructor)) void set_heap(void) {
    calls_left = stand_in_setting("CALLS_AT_BOOT", -1);
}

__typeof__(psa_import_key) __real_psa_import_key;
__typeof__(psa_hash_finish) __real_psa_hash_finish;

psa_status_t __wrap_psa_import_key(const psa_key_attributes_t *kind, const uint8_t *key, size_t size,
                                   psa_key_id_t *id) {
    return has_heap() ? __real_psa_import_key(kind, key, size, id) : PSA_ERROR_INSUFFICIENT_MEMORY;
}

psa_status_t __wrap_psa_hash_finish(psa_hash_operation_t *operation, uint8_t *hash, size_t size, size_t *length) {
    return has_heap() ? __real_psa_hash_finish(operation, hash, size, length) : PSA_ERROR_INSUFFICIENT_MEMORY;
}

static void provider_fails(void) {
    if (stand_in_setting("CALLS_AT_BOOT", -1) < 0) {
        audit("started");
        calls_left = stand_in_setting("CALLS", 0);
    }
    for (int i = 0; i < 20; i++) {
        LOG_INF("%d", i);
    }
    stand_in_settle();
    REQUIRE(audit_within("refused", K_FOREVER) == -EIO && sealtrail_zephyr_status() == SEALTRAIL_ERR_PROVIDER);
    calls_left = -1;
    while (sealtrail_zephyr_status()) {
        k_msleep(1);
    }
    stop();
}
#endif

static void overflow_outbox(void) {
    wait_for_start();
    for (int number = 0; number < 400; number++) {
        LOG_INF("message %d", number);
        stand_in_settle();
    }
}

const scenario loss_scenarios[] = {SCENARIO(overflow_outbox),
                                   SCENARIO(end_by_stop),
                                   SCENARIO(end_by_close),
                                   SCENARIO(end_by_power_off),
                                   SCENARIO(end_by_reboot),
                                   SCENARIO(event_after_messages),
                                   SCENARIO(panic_on_small_stack),
                                   SCENARIO(halt_backend),
                                   SCENARIO(halt_every_backend),
                                   SCENARIO(filter),
                                   SCENARIO(failed_assertion),
                                   SCENARIO(fault_while_signing),
#ifdef CONFIG_SEALTRAIL_PROVIDER_PSA
                                   SCENARIO(provider_fails),
#endif
                                   {NULL, NULL}};
