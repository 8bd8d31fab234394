#include "check.h"

#include <sodium.h>

static uint64_t draws;

void random_restart(void) {
    draws = 0;
}

void random_bytes(uint8_t *bytes, size_t size) {
    uint8_t seed[randombytes_SEEDBYTES] = {0};
    memcpy(seed, &draws, sizeof draws);
    draws++;
    randombytes_buf_deterministic(bytes, size, seed);
}

uint32_t random_below(uint32_t limit) {
    uint32_t value = 0;
    random_bytes((uint8_t *)&value, sizeof value);
    return value % limit;
}

size_t from_hex(uint8_t *bytes, size_t room, const char *hex) {
    size_t size = 0;
    CHECK(hex && sodium_hex2bin(bytes, room, hex, strlen(hex), " \r\n", &size, NULL) == 0, "bad hexadecimal");
    return size;
}
