/* The layout of a flash device. */
#ifndef STAND_IN_DRIVERS_FLASH_H
#define STAND_IN_DRIVERS_FLASH_H

#include <sys/types.h>
#include <zephyr/device.h>

struct flash_pages_info {
    off_t start_offset;
    size_t size;
    uint32_t index;
};

int flash_get_page_info_by_offs(const struct device *device, off_t offset, struct flash_pages_info *info);

#endif
