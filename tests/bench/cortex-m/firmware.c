/* Counts the instructions of one epoch of signatures, twice: the scheme alone, then the whole of sealtrail_log.
 * It signs with the key in flash, and reports all that it signs, for the host to verify. */
#include "board.h"
#include "meter.h"
#include "scheme.h"
#include "store.h"

#include <string.h>

enum { EPOCH_LENGTH = 256, PAYLOAD_SIZE = 32 };

static sealtrail_signer signer;
static uint8_t payload[PAYLOAD_SIZE];
static uint8_t frames[512];
static size_t frames_length;

static void next_payload(void) {
    for (size_t i = 0; i < sizeof payload; i++) {
        payload[i] = (uint8_t)(payload[i] * 5 + i);
    }
}

/* Opens epoch 0 from the factory slot, and signs each of its indexes: key update, hash, equation and wiping. */
static void count_signatures(const st_slot *factory) {
    uint8_t seeds[16 * SEALTRAIL_MAX_SHARES];
    uint8_t header[ST_HEADER_SIZE] = {1, SEALTRAIL_INFO};
    uint8_t signature[ST_SIGNATURE_SIZE];

    signer.identity = factory->identity;
    memcpy(seeds, factory->secret, sizeof seeds);
    meter_start();
    st_scheme_open_epoch(seeds, signer.keys, &signer.identity, 0);
    report_number("open_epoch", meter_stop());
    for (uint32_t index = 0; index < EPOCH_LENGTH; index++) {
        next_payload();
        st_put32(header + ST_HEADER_INDEX, index);
        meter_start();
        st_scheme_derive(&signer.key, signer.keys, &signer.identity, index);
        st_scheme_sign(signature, &signer.key, &signer.identity, header, payload, sizeof payload);
        report_number("signature", meter_stop());
        report_bytes("entry", header, sizeof header);
        report_bytes("entry", payload, sizeof payload);
        report_bytes("entry", signature, sizeof signature);
    }
}

/* A buffer stands in for the UART, whose waits are not the signer's. */
static int collect(void *context, const uint8_t *bytes, size_t length) {
    (void)context;
    if (length > sizeof frames - frames_length) {
        return 1;
    }
    memcpy(frames + frames_length, bytes, length);
    frames_length += length;
    return 0;
}

static void report_frames(void) {
    report_bytes("frames", frames, frames_length);
    frames_length = 0;
}

static bool no_clock(void *context, uint64_t *milliseconds) {
    (void)context;
    *milliseconds = 0;
    return false;
}

/* Counts the second epoch, so that its roll-over is in the mean. */
static sealtrail_status count_log_calls(const sealtrail_medium *keys) {
    const sealtrail_port port = {.mode = SEALTRAIL_MODE_TALLY, .keys = keys, .send = collect, .now = no_clock};
    sealtrail_status status = sealtrail_start(&signer, &port);

    for (unsigned call = 0; call < 2 * (EPOCH_LENGTH - 1) && !status; call++) {
        report_frames();
        next_payload();
        meter_start();
        status = sealtrail_log(&signer, SEALTRAIL_INFO, payload, sizeof payload);
        const uint32_t instructions = meter_stop();
        if (call >= EPOCH_LENGTH - 1) {
            report_number("log", instructions);
        }
    }
    report_frames();
    return status;
}

/* Both counts use the indexes of epoch 0, which gives the key away: never run this with a real one. */
int main(void) {
    const sealtrail_medium keys = board_keys();

    meter_open();
    count_signatures(keys.context);
    report_number("end", count_log_calls(&keys));
    return 0;
}
