/* Applications for the tests. SCENARIO names the one to run; what it sends is judged in tests/module. */
#include "scenarios.h"

#include <string.h>
#include <unistd.h>
#include <zephyr/logging/log.h>
#include <zephyr/logging/log_ctrl.h>
#include <zephyr/shell/shell.h>

LOG_MODULE_REGISTER(app, LOG_LEVEL_DBG);

static int (*_Atomic on_send)(void);

int sealtrail_zephyr_send(const uint8_t *bytes, size_t length) {
    int (*const hook)(void) = on_send;

    REQUIRE(!k_is_in_isr());
    return (hook && hook()) || write(STDOUT_FILENO, bytes, length) != (ssize_t)length;
}

int audit_within(const char *text, k_timeout_t timeout) {
    return sealtrail_zephyr_audit(SEALTRAIL_NOTICE, text, strlen(text), timeout);
}

void audit(const char *text) {
    REQUIRE(audit_within(text, K_FOREVER) == 0);
}

void stop(void) {
    REQUIRE(sealtrail_zephyr_stop(K_FOREVER) == 0);
}

static void levels(void) {
    LOG_ERR("error");
    LOG_WRN("warning");
    LOG_INF("info");
    LOG_DBG("debug");
    stand_in_settle();
    sealtrail_zephyr_set_time(1700000000000);
    audit("event");
    stop();
}

static void long_message(void) {
    LOG_INF("%0*d", (int)stand_in_setting("DIGITS", 0), 7);
    stop();
}

static void flood(void) {
    audit("started");
    stand_in_pause_logger(true);
    for (int i = 0; i < 100; i++) {
        LOG_INF("%d", i);
    }
    audit("not dropped");
    stand_in_pause_logger(false);
    stop();
}

static _Atomic int workers_done;

static void work(void *first, void *second, void *third) {
    char text[64];

    ARG_UNUSED(first), ARG_UNUSED(second), ARG_UNUSED(third);
    for (int i = 0; i < 15; i++) {
        snprintf(text, sizeof text, "%p %d", (void *)k_current_get(), i);
        LOG_INF("%s", text);
        audit(text);
    }
    workers_done++;
}

static void threads(void) {
    static struct k_thread workers[4];

    for (size_t i = 0; i < 4; i++) {
        workers[i].entry = work;
        stand_in_start_thread(&workers[i]);
    }
    while (workers_done < 4) {
        k_msleep(1);
    }
    stop();
}

static void interrupt(void) {
    stand_in_is_interrupt = true;
    LOG_INF("from an interrupt");
    REQUIRE(audit_within("refused", K_NO_WAIT) == -EPERM);
    stand_in_is_interrupt = false;
    stop();
}

static int chatter(void) {
    LOG_INF("the driver is at work");
    REQUIRE(audit_within("from within", K_FOREVER) == -EDEADLK);
    return 0;
}

void wait_for_start(void) {
    audit("started");
    k_msleep(500);
}

static void echo(void) {
    wait_for_start();
    stand_in_on_flash_write = on_send = chatter;
    LOG_INF("once");
    stand_in_settle();
    stand_in_pause_logger(true);
    LOG_INF("before the panic");
    log_panic();
    LOG_INF("after the panic");
}

static void queue_last_words(void) {
    wait_for_start();
    stand_in_pause_logger(true);
    LOG_INF("queued");
}

static void panic(void) {
    queue_last_words();
    log_panic();
    LOG_ERR("halting");
}

static void fault(void) {
    queue_last_words();
    stand_in_is_interrupt = true;
    LOG_ERR("hard fault");
    log_panic();
    for (long i = stand_in_setting("LONG_LINES", 0); i > 0; i--) {
        LOG_ERR("%0200d", 0);
    }
    stand_in_warm_reset();
}

static int fail(void) {
    return 1;
}

static void failure(void) {
    wait_for_start();
    on_send = fail;
    LOG_INF("first");
    LOG_INF("second");
    stand_in_settle();
    REQUIRE(audit_within("refused", K_FOREVER) == -EIO && sealtrail_zephyr_status() == SEALTRAIL_ERR_LINK);
    on_send = NULL;
    while (sealtrail_zephyr_status()) {
        k_msleep(1);
    }
    stop();
}

static int fail_from_the_second(void) {
    static int frames;

    return frames++ > 0;
}

static void failure_in_a_message(void) {
    wait_for_start();
    on_send = fail_from_the_second;
    LOG_INF("%0600d", 7);
    stand_in_settle();
    on_send = NULL;
    while (sealtrail_zephyr_status()) {
        k_msleep(1);
    }
    stop();
}

static void status(void) {
#ifdef CONFIG_SHELL
    extern const stand_in_command *stand_in_shell_sealtrail;

    audit("started");
    REQUIRE(freopen("shell.txt", "w", stderr) && strcmp(stand_in_shell_sealtrail->name, "status") == 0);
    REQUIRE(stand_in_shell_sealtrail->handler(NULL, 1, NULL) == 0 && fflush(stderr) == 0);
#endif
}

static void halted(void) {
    LOG_INF("never signed");
    stand_in_settle();
    REQUIRE(audit_within("refused", K_FOREVER) == -EIO);
    REQUIRE(sealtrail_zephyr_status() == stand_in_setting("STATUS", 0));
}

static void bad_events(void) {
    static const char large[70000];

    REQUIRE(sealtrail_zephyr_audit(8, "", 0, K_FOREVER) == -EINVAL);
    REQUIRE(sealtrail_zephyr_audit(0, NULL, 1, K_FOREVER) == -EINVAL);
    REQUIRE(sealtrail_zephyr_audit(0, large, sizeof large, K_FOREVER) == -EMSGSIZE);
    REQUIRE(sealtrail_zephyr_audit(0, large, UINT16_MAX, K_FOREVER) == 0);
    REQUIRE(sealtrail_zephyr_close(K_FOREVER) == 0);
    REQUIRE(audit_within("too late", K_FOREVER) == -EIO && sealtrail_zephyr_status() == SEALTRAIL_ERR_CLOSED);
}

static void fill_outbox(void) {
    static const char page[1024];
    int error;

    REQUIRE(sealtrail_zephyr_audit(0, page, sizeof page, K_FOREVER) == -EMSGSIZE);
    while ((error = audit_within("unheard", K_MSEC(1000))) == 0) {
    }
    REQUIRE(error == -EAGAIN);
}

static void idle(void) {
    for (;;) {
        k_msleep(1000);
    }
}

static void many_events(void) {
    for (int i = 0; i < 100; i++) {
        audit("event");
    }
    audit("the last");
    idle();
}

#ifdef CONFIG_SEALTRAIL_TRANSPORT_RADIO
/* Standard input and output are the radio, with a length before each datagram. */
static void hear(void *first, void *second, void *third) {
    uint8_t datagram[UINT8_MAX];

    ARG_UNUSED(first), ARG_UNUSED(second), ARG_UNUSED(third);
    stand_in_is_interrupt = true;
    for (int length; (length = getchar()) != EOF;) {
        sealtrail_zephyr_receive(datagram, fread(datagram, 1, (size_t)length, stdin));
    }
}

static void transmit(void *first, void *second, void *third) {
    uint8_t packet[1 + 51];

    ARG_UNUSED(first), ARG_UNUSED(second), ARG_UNUSED(third);
    REQUIRE(sealtrail_zephyr_next_datagram(packet, 10, K_FOREVER) == -EINVAL);
    for (size_t turn = 0;; turn++) {
        const int length = sealtrail_zephyr_next_datagram(packet + 1, turn % 3 ? 51 : 11, K_FOREVER);
        packet[0] = (uint8_t)length;
        REQUIRE(length > 0 && write(STDOUT_FILENO, packet, (size_t)length + 1) == length + 1);
    }
}
#endif

/* More events than the outbox holds, so it ends only if they are acknowledged. */
static void carry_events(void) {
#if defined(CONFIG_SEALTRAIL_TRANSPORT_UDP)
    static const uint8_t key[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    sealtrail_zephyr_set_link_key(key);
#elif defined(CONFIG_SEALTRAIL_TRANSPORT_MQTT)
    sealtrail_zephyr_set_mqtt_login("pump", "test password");
#elif defined(CONFIG_SEALTRAIL_TRANSPORT_RADIO)
    static struct k_thread radio[2] = {{.entry = hear}, {.entry = transmit}};
    stand_in_start_thread(&radio[0]);
    stand_in_start_thread(&radio[1]);
#endif
    many_events();
}

static const scenario scenarios[] = {SCENARIO(carry_events),
                                     SCENARIO(levels),
                                     SCENARIO(long_message),
                                     SCENARIO(flood),
                                     SCENARIO(threads),
                                     SCENARIO(interrupt),
                                     SCENARIO(echo),
                                     SCENARIO(panic),
                                     SCENARIO(fault),
                                     SCENARIO(failure),
                                     SCENARIO(failure_in_a_message),
                                     SCENARIO(status),
                                     SCENARIO(halted),
                                     SCENARIO(stop),
                                     SCENARIO(idle),
                                     SCENARIO(bad_events),
                                     SCENARIO(fill_outbox),
                                     SCENARIO(many_events),
                                     {NULL, NULL}};

static bool run_from(const scenario *list, const char *wanted) {
    for (; wanted && list->name; list++) {
        if (strcmp(list->name, wanted) == 0) {
            list->run();
            return true;
        }
    }
    return false;
}

int main(void) {
    if (run_from(scenarios, getenv("SCENARIO")) || run_from(loss_scenarios, getenv("SCENARIO"))) {
        return 0;
    }
    printk("SCENARIO names no scenario\n");
    return 2;
}
