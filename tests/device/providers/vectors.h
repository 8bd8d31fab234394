/* The signing vectors, on whichever provider is linked. It runs on the host and on the Cortex-M0. */
#ifndef SEALTRAIL_TEST_VECTORS_H
#define SEALTRAIL_TEST_VECTORS_H

typedef struct {
    unsigned reproduced;
    unsigned wrong;
} vector_score;

/* Signs each entry of the suites that this build links. */
vector_score sign_vectors(void);

#endif
