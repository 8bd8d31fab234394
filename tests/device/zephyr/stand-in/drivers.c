/* A strict flash in a file, and a UART on standard input and output. Use of either in an interrupt aborts, as does a
 * write that is not aligned, that programs a block twice, or that comes from beyond its thread's stack. The environment
 * gives the geometry. */
#include "stand_in.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zephyr/drivers/uart.h>
#include <zephyr/init.h>
#include <zephyr/storage/flash_map.h>

enum { PAGE = 1024, PARTITION = 4 * PAGE, FLASH_SIZE = 3 * PARTITION };

const struct device stand_in_sealtrail_uart = {"uart"};
static const struct device flash_device = {"flash"};
int (*_Atomic stand_in_on_flash_write)(void);

/* An image slot, the keys and the outbox. */
static struct flash_area areas[3] = {{0, 0, PARTITION, &flash_device},
                                     {1, PARTITION, PARTITION, &flash_device},
                                     {2, 2 * PARTITION, PARTITION, &flash_device}};
static uint8_t *flash;
static bool programmed[FLASH_SIZE];
static _Atomic bool ready;

bool device_is_ready(const struct device *device) {
    return device && ready;
}

int flash_area_open(uint8_t id, const struct flash_area **area) {
    *area = &areas[id];
    return ready ? 0 : -ENODEV;
}

void flash_area_foreach(void (*callback)(const struct flash_area *, void *), void *user_data) {
    for (size_t i = 0; i < 3; i++) {
        callback(&areas[i], user_data);
    }
}

const struct device *flash_area_get_device(const struct flash_area *area) {
    return area->fa_dev;
}

uint32_t flash_area_align(const struct flash_area *area) {
    ARG_UNUSED(area);
    return (uint32_t)stand_in_setting("WRITE_SIZE", 4);
}

uint8_t flash_area_erased_val(const struct flash_area *area) {
    ARG_UNUSED(area);
    return (uint8_t)stand_in_setting("ERASE_VALUE", 0xff);
}

int flash_get_page_info_by_offs(const struct device *device, off_t offset, struct flash_pages_info *info) {
    *info = (struct flash_pages_info){offset / PAGE * PAGE, PAGE, (uint32_t)(offset / PAGE)};
    return device == &flash_device ? 0 : -EINVAL;
}

static size_t locate(const struct flash_area *area, off_t offset, size_t length, size_t unit) {
    REQUIRE(!k_is_in_isr() && (size_t)offset + length <= area->fa_size);
    REQUIRE((size_t)offset % unit == 0 && length % unit == 0);
    return (size_t)(area->fa_off + offset);
}

int flash_area_read(const struct flash_area *area, off_t offset, void *bytes, size_t length) {
    memcpy(bytes, flash + locate(area, offset, length, 1), length);
    return 0;
}

int flash_area_write(const struct flash_area *area, off_t offset, const void *bytes, size_t length) {
    const size_t start = locate(area, offset, length, flash_area_align(area));
    const uint8_t erased = flash_area_erased_val(area);
    int (*const hook)(void) = stand_in_on_flash_write;

    REQUIRE((uintptr_t)bytes % 4 == 0 && (uintptr_t)&start > k_current_get()->stack_info.start);
    if (hook && hook()) {
        return -EIO;
    }
    for (size_t i = start; i < start + length; i++) {
        REQUIRE(!programmed[i] && flash[i] == erased);
        programmed[i] = true;
    }
    memcpy(flash + start, bytes, length);
    return 0;
}

int flash_area_flatten(const struct flash_area *area, off_t offset, size_t length) {
    const size_t start = locate(area, offset, length, PAGE);

    memset(flash + start, flash_area_erased_val(area), length);
    memset(programmed + start, false, length);
    return 0;
}

static uart_irq_callback_user_data_t on_receive;
static int received = -1;

void uart_poll_out(const struct device *device, unsigned char byte) {
    REQUIRE(device_is_ready(device) && !k_is_in_isr() && write(STDOUT_FILENO, &byte, 1) == 1);
}

int uart_poll_in(const struct device *device, unsigned char *byte) {
    ARG_UNUSED(device);
    fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK);
    return read(STDIN_FILENO, byte, 1) == 1 ? 0 : -1;
}

int uart_irq_callback_user_data_set(const struct device *device, uart_irq_callback_user_data_t callback, void *data) {
    ARG_UNUSED(device), ARG_UNUSED(data);
    on_receive = callback;
    return stand_in_setting("UART_INTERRUPTS", 1) ? 0 : -ENOSYS;
}

static void receive(void *first, void *second, void *third) {
    ARG_UNUSED(first), ARG_UNUSED(second), ARG_UNUSED(third);
    stand_in_is_interrupt = true;
    while ((received = getchar()) != EOF) {
        on_receive(&stand_in_sealtrail_uart, NULL);
    }
}

void uart_irq_rx_enable(const struct device *device) {
    static struct k_thread interrupt = {.entry = receive};

    ARG_UNUSED(device);
    stand_in_start_thread(&interrupt);
}

void uart_irq_update(const struct device *device) {
    REQUIRE(device && k_is_in_isr());
}

int uart_irq_rx_ready(const struct device *device) {
    return device && received >= 0;
}

int uart_fifo_read(const struct device *device, uint8_t *bytes, int size) {
    REQUIRE(uart_irq_rx_ready(device) && size > 0);
    bytes[0] = (uint8_t)received;
    received = -1;
    return 1;
}

static int start_drivers(void) {
    flash = mmap(NULL, FLASH_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, open("flash.bin", O_RDWR), 0);
    REQUIRE(flash != MAP_FAILED);
    areas[0].fa_size = (size_t)stand_in_setting("IMAGE_SLOT_SIZE", PARTITION);
    ready = true;
    return 0;
}

SYS_INIT(start_drivers, APPLICATION, 0);
