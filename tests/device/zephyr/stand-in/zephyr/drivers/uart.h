/* A UART on standard input and output. */
#ifndef STAND_IN_DRIVERS_UART_H
#define STAND_IN_DRIVERS_UART_H

#include <zephyr/device.h>

typedef void (*uart_irq_callback_user_data_t)(const struct device *device, void *user_data);

void uart_poll_out(const struct device *device, unsigned char byte);
int uart_poll_in(const struct device *device, unsigned char *byte);
int uart_irq_callback_user_data_set(const struct device *device, uart_irq_callback_user_data_t callback, void *data);
void uart_irq_rx_enable(const struct device *device);
void uart_irq_update(const struct device *device);
int uart_irq_rx_ready(const struct device *device);
int uart_fifo_read(const struct device *device, uint8_t *bytes, int size);

#endif
