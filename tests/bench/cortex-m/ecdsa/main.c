/* Counts ECDSA signatures. Hashing, a real random source and the first call's tables are left out, in its favour. */
#include "ecdsa.h"
#include "meter.h"

enum { SIGNATURES = 8 };

int cheap_bytes(unsigned char *bytes, unsigned length) {
    static uint32_t state = 1;

    while (length--) {
        state = state * 1664525 + 1013904223;
        *bytes++ = (unsigned char)(state >> 24);
    }
    return 0;
}

int main(void) {
    uint8_t key[32];
    uint8_t hash[32];
    uint8_t signature[64];

    meter_open();
    cheap_bytes(key, sizeof key);
    cheap_bytes(hash, sizeof hash);
    report_bytes("key", key, sizeof key);
    int failed = ecdsa_load(key) || ecdsa_sign(signature, hash);
    for (int i = 0; i < SIGNATURES && !failed; i++) {
        cheap_bytes(hash, sizeof hash);
        meter_start();
        failed = ecdsa_sign(signature, hash);
        report_number("instructions", meter_stop());
        report_bytes("hash", hash, sizeof hash);
        report_bytes("signature", signature, sizeof signature);
    }
    report_number("end", (uint32_t)failed);
    return 0;
}
