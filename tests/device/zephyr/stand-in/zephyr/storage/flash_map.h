/* Partitions of flash. */
#ifndef STAND_IN_STORAGE_FLASH_MAP_H
#define STAND_IN_STORAGE_FLASH_MAP_H

#include <zephyr/drivers/flash.h>

struct flash_area {
    uint8_t fa_id;
    off_t fa_off;
    size_t fa_size;
    const struct device *fa_dev;
};

#define STAND_IN_ID_sealtrail_keys_partition 1
#define STAND_IN_ID_sealtrail_outbox_partition 2
#ifdef CONFIG_STAND_IN_BEFORE_4_4
#define FIXED_PARTITION_ID(label) STAND_IN_ID_##label
#define FIXED_PARTITION_EXISTS(label) (STAND_IN_ID_##label > 0)
#else
#define PARTITION_ID(label) STAND_IN_ID_##label
#define PARTITION_EXISTS(label) (STAND_IN_ID_##label > 0)
#endif

int flash_area_open(uint8_t id, const struct flash_area **area);
int flash_area_read(const struct flash_area *area, off_t offset, void *bytes, size_t length);
int flash_area_write(const struct flash_area *area, off_t offset, const void *bytes, size_t length);
int flash_area_flatten(const struct flash_area *area, off_t offset, size_t length);
uint32_t flash_area_align(const struct flash_area *area);
uint8_t flash_area_erased_val(const struct flash_area *area);
const struct device *flash_area_get_device(const struct flash_area *area);
void flash_area_foreach(void (*callback)(const struct flash_area *area, void *user_data), void *user_data);

#endif
