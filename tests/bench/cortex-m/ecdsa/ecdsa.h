/* What each ECDSA library gives the benchmark. Numbers are big-endian, on P-256. Both calls return 0 on success. */
#ifndef SEALTRAIL_TEST_ECDSA_H
#define SEALTRAIL_TEST_ECDSA_H

#include <stddef.h>
#include <stdint.h>

/* Not counted. */
int ecdsa_load(const uint8_t private_key[32]);

/* Counted. Writes r | s. */
int ecdsa_sign(uint8_t signature[64], const uint8_t hash[32]);

/* Stands in for a random source, at next to no cost. It is not one. Returns 0. */
int cheap_bytes(unsigned char *bytes, unsigned length);

#endif
