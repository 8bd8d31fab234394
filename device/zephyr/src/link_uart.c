/* Frames out and acknowledgements in, on a UART that nothing else writes to. */
#include "module.h"

#include <string.h>
#include <zephyr/drivers/uart.h>

#define UART_NODE DT_CHOSEN(sealtrail_uart)

#if !DT_HAS_CHOSEN(sealtrail_uart)
#error "Sealtrail needs `sealtrail,uart` under /chosen, or CONFIG_SEALTRAIL_TRANSPORT_CALLBACK; see docs/zephyr.md"
#endif
#if defined(CONFIG_UART_CONSOLE) && DT_HAS_CHOSEN(zephyr_console)
BUILD_ASSERT(!DT_SAME_NODE(UART_NODE, DT_CHOSEN(zephyr_console)),
             "console text would damage frames; give Sealtrail its own UART, or set CONFIG_UART_CONSOLE=n");
#endif
#if defined(CONFIG_SHELL_BACKEND_SERIAL) && DT_HAS_CHOSEN(zephyr_shell_uart)
BUILD_ASSERT(!DT_SAME_NODE(UART_NODE, DT_CHOSEN(zephyr_shell_uart)),
             "shell text would damage frames; give Sealtrail its own UART");
#endif

static const struct device *const uart = DEVICE_DT_GET(UART_NODE);
static bool draining;
static bool receives_by_interrupt;

#if ST_HAS_OUTBOX && defined(CONFIG_UART_INTERRUPT_DRIVEN)
static void on_interrupt(const struct device *device, void *user_data) {
    uint8_t bytes[16];
    int count;

    ARG_UNUSED(user_data);
    do {
        uart_irq_update(device); /* From Zephyr 4.5 on it returns nothing. */
        count = uart_irq_rx_ready(device) > 0 ? uart_fifo_read(device, bytes, sizeof bytes) : 0;
        if (count > 0) {
            sealtrail_zephyr_receive(bytes, (size_t)count);
        }
    } while (count > 0);
}

static void listen(void) {
    receives_by_interrupt = uart_irq_callback_user_data_set(uart, on_interrupt, NULL) == 0;
    if (receives_by_interrupt) {
        uart_irq_rx_enable(uart);
    }
}
#else
#define listen() ((void)0)
#endif

bool st_link_open(void) {
    if (!device_is_ready(uart)) {
        return false;
    }
    listen();
    return true;
}

int st_link_send(void *context, const uint8_t *bytes, size_t length) {
    ARG_UNUSED(context);
    draining = true;
    for (size_t i = 0; i < length; i++) {
        uart_poll_out(uart, bytes[i]);
    }
    return 0;
}

/* uart_poll_out returns once a byte is in the FIFO, and no call that every driver has says when it has left. */
int st_link_flush(void *context) {
    ARG_UNUSED(context);
    if (draining && st_session_is_panicking()) {
        k_busy_wait(CONFIG_SEALTRAIL_UART_DRAIN_US);
    } else if (draining) {
        k_usleep(CONFIG_SEALTRAIL_UART_DRAIN_US);
    }
    draining = false;
    return 0;
}

bool st_link_poll(void) {
#if ST_HAS_OUTBOX
    /* One acknowledgement's worth at a time, so that the queue never overflows. */
    uint8_t byte;
    for (int i = 0; i < 16 && !receives_by_interrupt && uart_poll_in(uart, &byte) == 0; i++) {
        sealtrail_zephyr_receive(&byte, 1);
    }
#endif
    return !receives_by_interrupt;
}

/* A gateway skips the line as one damaged frame. */
void st_link_explain(const char *text) {
    st_link_send(NULL, (const uint8_t *)text, strlen(text));
    st_link_send(NULL, (const uint8_t *)"\r\n", 3);
}
