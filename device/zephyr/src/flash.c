/* Raw partitions as the signer's media. NVS and ZMS append, and would keep old seeds readable. */
#include "module.h"
#include "scheme.h"

#include <string.h>
#include <zephyr/drivers/flash.h>
#include <zephyr/storage/flash_map.h>

/* Their names before Zephyr 4.4. */
#ifndef PARTITION_ID
#define PARTITION_ID FIXED_PARTITION_ID
#define PARTITION_EXISTS FIXED_PARTITION_EXISTS
#endif

#if !PARTITION_EXISTS(sealtrail_keys_partition)
#error "Sealtrail needs a flash partition with the node label sealtrail_keys_partition; see docs/zephyr.md"
#endif
#if ST_HAS_OUTBOX && !PARTITION_EXISTS(sealtrail_outbox_partition)
#error "An outbox needs a flash partition with the node label sealtrail_outbox_partition; see docs/zephyr.md"
#endif

static int read_area(void *context, size_t offset, uint8_t *bytes, size_t length) {
    return flash_area_read(context, (off_t)offset, bytes, length);
}

/* Some drivers want their source aligned and in RAM. The chunk may hold seeds. */
static int program_area(void *context, size_t offset, const uint8_t *bytes, size_t length) {
    uint64_t chunk[2 * SEALTRAIL_MAX_WRITE_SIZE / sizeof(uint64_t)];
    int error = 0;

    for (size_t done = 0; done < length && !error; done += sizeof chunk) {
        const size_t count = MIN(length - done, sizeof chunk);
        memcpy(chunk, bytes + done, count);
        error = flash_area_write(context, (off_t)(offset + done), chunk, count);
    }
    st_wipe(chunk, sizeof chunk);
    return error;
}

/* Flattening erases, or on memory that has no erase, such as RRAM, overwrites. */
static int erase_area(void *context, size_t offset, size_t length) {
    return flash_area_flatten(context, (off_t)offset, length);
}

/* 0 unless the partition is made of whole pages of one size. */
static size_t page_size(const struct flash_area *area) {
    size_t size = 0;

    for (off_t at = area->fa_off; at < area->fa_off + (off_t)area->fa_size; at += (off_t)size) {
        struct flash_pages_info page;
        if (flash_get_page_info_by_offs(flash_area_get_device(area), at, &page) || page.start_offset != at ||
            (size && page.size != size)) {
            return 0;
        }
        size = page.size;
    }
    return size;
}

typedef struct {
    const struct flash_area *ours;
    bool found;
} overlap;

static void look_for_overlap(const struct flash_area *other, void *user_data) {
    overlap *search = user_data;
    const struct flash_area *ours = search->ours;

    search->found |= other->fa_id != ours->fa_id && other->fa_dev == ours->fa_dev &&
                     other->fa_off < ours->fa_off + (off_t)ours->fa_size &&
                     ours->fa_off < other->fa_off + (off_t)other->fa_size;
}

/* A key that shared flash with an image slot would be erased by an update, or brought back by a revert.
 * No flash is taken as fit to be programmed twice. */
static sealtrail_status open_area(sealtrail_medium *medium, uint8_t id) {
    overlap search = {NULL, false};

    if (flash_area_open(id, &search.ours)) {
        return SEALTRAIL_ERR_STORAGE;
    }
    const struct flash_area *area = search.ours;
    flash_area_foreach(look_for_overlap, &search);
    if (search.found || flash_area_align(area) > SEALTRAIL_MAX_WRITE_SIZE) {
        return SEALTRAIL_ERR_LAYOUT;
    }
    *medium = (sealtrail_medium){
        .context = (void *)area,
        .read = read_area,
        .program = program_area,
        .erase = erase_area,
        .size = area->fa_size,
        .erase_size = page_size(area),
        .write_size = (uint8_t)flash_area_align(area),
        .erase_value = flash_area_erased_val(area),
    };
    return SEALTRAIL_OK;
}

sealtrail_status st_flash_open(sealtrail_medium *keys, sealtrail_medium *outbox) {
    const sealtrail_status status = open_area(keys, PARTITION_ID(sealtrail_keys_partition));

#if ST_HAS_OUTBOX
    return status ? status : open_area(outbox, PARTITION_ID(sealtrail_outbox_partition));
#else
    ARG_UNUSED(outbox);
    return status;
#endif
}
