/* What a boot says of itself: why the device was reset, and which firmware runs. */
#include "common.h"
#include "crypto/provider.h"
#include "module.h"

#include <zephyr/drivers/hwinfo.h>
#include <zephyr/init.h>
#include <zephyr/linker/linker-defs.h>

#define WARM_RESETS (SEALTRAIL_RESET_SOFTWARE | SEALTRAIL_RESET_WATCHDOG | SEALTRAIL_RESET_CPU_LOCKUP)
#define COLD_RESETS (SEALTRAIL_RESET_POWER_ON | SEALTRAIL_RESET_BROWNOUT | SEALTRAIL_RESET_LOW_POWER_WAKE)

static uint32_t reset_causes;

#ifdef CONFIG_SEALTRAIL_BOOT_HASH
/* Hashes the image as it stands in flash, less a boot loader's header. Returns the hash's length. */
static ST_NOINLINE uint8_t hash_image(uint8_t hash[32]) {
    const uint8_t *next = (const uint8_t *)__rom_region_start + CONFIG_ROM_START_OFFSET;
    size_t left = (size_t)_flash_used - CONFIG_ROM_START_OFFSET;
    st_span spans[32];
    uint8_t count = 0;

    for (; left && count < ARRAY_SIZE(spans); count++) {
        spans[count] = (st_span){next, MIN(left, UINT16_MAX)};
        next += spans[count].length;
        left -= spans[count].length;
    }
    if (left) {
        return 0;
    }
    st_sha256_digest(hash, spans, count);
    return 32;
}
#else
#define hash_image(hash) 0
#endif

#ifdef CONFIG_SEALTRAIL_BOOT_ENTRY
void st_boot_sign(sealtrail_signer *signer) {
    static bool is_done;
    static uint8_t hash[32], hash_length;

    if (is_done) {
        return;
    }
    const uint8_t length = hash_length ? hash_length : hash_image(hash);
    const sealtrail_status status =
        sealtrail_boot(signer, reset_causes, CONFIG_SEALTRAIL_FIRMWARE_VERSION, hash, length);
    /* A full outbox keeps the hash for the next try. A halt may have come from the provider, and spoilt it. */
    hash_length = status == SEALTRAIL_ERR_FULL ? length : 0;
    is_done = st_session_note(status) && status != SEALTRAIL_ERR_FULL;
}
#else
void st_boot_sign(sealtrail_signer *signer) {
    ARG_UNUSED(signer);
}
#endif

/* RAM outlives a warm reset, so a backlog that is not there after one may have held a crash's last words. */
static int read_reset_causes(void) {
#ifdef CONFIG_HWINFO
    if (hwinfo_get_reset_cause(&reset_causes)) {
        reset_causes = 0;
    } else if (IS_ENABLED(CONFIG_SEALTRAIL_CLEAR_RESET_CAUSE)) {
        (void)hwinfo_clear_reset_cause();
    }
#endif
    if (!st_backlog_was_kept() && (reset_causes & WARM_RESETS) && !(reset_causes & COLD_RESETS)) {
        st_backlog_add_loss(SEALTRAIL_LOST_BACKLOG);
    }
    return 0;
}

SYS_INIT(read_reset_causes, POST_KERNEL, 99);
