/* Assertions and seeded random bytes for the tests and the benchmark. */
#ifndef KERNELS_CHECK_H
#define KERNELS_CHECK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* The arguments after the condition are printf's. */
#define CHECK(condition, ...)                                                                                          \
    do {                                                                                                               \
        if (!(condition)) {                                                                                            \
            fflush(stdout);                                                                                            \
            fprintf(stderr, "\nFAILED at %s:%d: ", __FILE__, __LINE__);                                                \
            fprintf(stderr, __VA_ARGS__);                                                                              \
            fputc('\n', stderr);                                                                                       \
            exit(1);                                                                                                   \
        }                                                                                                              \
    } while (0)

#define CHECK_SAME(actual, expected, size)                                                                             \
    CHECK(memcmp(actual, expected, size) == 0, "%s differs from %s", #actual, #expected)

/* Every test starts from the same seed, so it fails alone as it did among the others. */
#define RUN(test, ...)                                                                                                 \
    do {                                                                                                               \
        printf("  %s\n", #test);                                                                                       \
        random_restart();                                                                                              \
        test(__VA_ARGS__);                                                                                             \
    } while (0)

void random_restart(void);
void random_bytes(uint8_t *bytes, size_t size);
uint32_t random_below(uint32_t limit);

/* Returns the number of bytes. */
size_t from_hex(uint8_t *bytes, size_t room, const char *hex);

#endif
