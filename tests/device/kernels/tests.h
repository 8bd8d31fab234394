#ifndef KERNELS_TESTS_H
#define KERNELS_TESTS_H

#include "target.h"

#define EACH_SUITE(suite) for (uint8_t suite = SEALTRAIL_SUITE_ASCON; suite <= SEALTRAIL_SUITE_AES_SHA256; suite++)
#define EACH_SCHEME(scheme) for (uint8_t scheme = SEALTRAIL_SCHEME_FLRSHA; scheme <= SEALTRAIL_SCHEME_ESEM2; scheme++)

void test_model(void);
void test_known_answers(target *t);
void test_properties(target *t);
void test_that_faults_are_caught(const target *t);
void test_timing(const target *t);

/* `unwiped` is the same code built with no stack wipe. */
void test_residue(const target *t, const target *portable, const target *unwiped);
void test_signer(void);

/* The path of an image that the Makefile has built. It lasts until the next call. */
const char *image_path(const char *name);

#endif
