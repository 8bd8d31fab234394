/* Runs the signing vectors on the linked provider, then shows what signing with different secrets has in common. */
#include "crc32.h"
#include "crypto/suite.h"
#include "meter.h"
#include "scheme.h"
#include "vectors.h"

#include <string.h>

enum { WATCHED_WORDS = 512, KEYS = 16 };

static const sealtrail_identity identity = {
    .scheme = SEALTRAIL_SCHEME_FLRSHA, .suite = SEALTRAIL_SUITE ? SEALTRAIL_SUITE : SEALTRAIL_SUITE_ASCON, .shares = 3};
static uint8_t seeds[16 * 3], keys[16 * 3], signature[48];
static sealtrail_one_time_key key;
static uint32_t dead_stack[WATCHED_WORDS];

static void open_epoch(void) {
    st_scheme_open_epoch(seeds, keys, &identity, 1);
}

static void derive(void) {
    st_scheme_derive(&key, keys, &identity, 257);
}

/* x is public, and so are the traces of its hash. */
static void sign(void) {
    static const uint8_t header[12], payload[32];

    memset(key.x, 0, sizeof key.x);
    st_scheme_sign(signature, &key, &identity, header, payload, sizeof payload);
}

/* The control: no wipe of the stack follows this. */
static void bare_expand(void) {
    static uint8_t out[ST_EXPAND_ROOM];

    st_expand(identity.suite, out, 95, keys, identity.device_id);
}

/* The registers that a callee saves, and one to keep the stack aligned. Thumb-1 code does not use the high ones here.
 */
#ifdef __thumb2__
#define SAVED "r3, r4, r5, r6, r7, r8, r9, r10, r11"
enum { SAVED_WORDS = 10 };
#else
#define SAVED "r3, r4, r5, r6, r7"
enum { SAVED_WORDS = 6 };
#endif

/* Clears them, since they hold the test's own counters. */
static __attribute__((naked)) void call_afresh(__attribute__((unused)) void (*step)(void)) {
    __asm__(".syntax unified\npush {" SAVED ", lr}\n.irp r, " SAVED "\nmovs \\r, #0\n.endr\nblx r0\npop {" SAVED
            ", pc}");
}

/* Reports a checksum of what the step leaves on the stack. One that is the same for every key holds nothing of any. */
static __attribute__((noinline)) void watch(const char *name, void (*step)(void)) {
    volatile uint32_t *below;

    __asm__ volatile("mov %0, sp" : "=r"(below));
    below -= WATCHED_WORDS;
    for (size_t i = 0; i < WATCHED_WORDS; i++) {
        below[i] = 0;
    }
    call_afresh(step);
    /* The top words are those that call_afresh saved. */
    for (size_t i = 0; i < WATCHED_WORDS - SAVED_WORDS; i++) {
        dead_stack[i] = below[i];
    }
    report_number(name, st_crc_update(0, (const uint8_t *)dead_stack, sizeof dead_stack));
}

int main(void) {
    meter_open();
    const vector_score score = sign_vectors();
    report_number("reproduced", score.reproduced);
    report_number("wrong", score.wrong);

    for (int i = 0; i < KEYS; i++) {
        memset(seeds, 17 * i, sizeof seeds);
        watch("after_open_epoch", open_epoch);
        watch("after_derive", derive);
        watch("after_sign", sign);
        watch("after_bare_expand", bare_expand);
        meter_start();
        open_epoch();
        derive();
        sign();
        report_number("instructions", meter_stop());
    }
    report_number("end", 0);
    return 0;
}
