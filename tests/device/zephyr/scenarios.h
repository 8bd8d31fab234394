/* What the files of scenarios share. */
#ifndef SEALTRAIL_TEST_SCENARIOS_H
#define SEALTRAIL_TEST_SCENARIOS_H

#include "stand_in.h"

#include <sealtrail_zephyr.h>

typedef struct {
    const char *name;
    void (*run)(void);
} scenario;

#define SCENARIO(name)                                                                                                 \
    { #name, name }

/* The list ends with an empty one. */
extern const scenario loss_scenarios[];

int audit_within(const char *text, k_timeout_t timeout);
void audit(const char *text);
void stop(void);

/* Until the module's thread has started the signer, that thread may hold the lock. */
void wait_for_start(void);

#endif
