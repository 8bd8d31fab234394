/* The cause of the last reset. */
#ifndef STAND_IN_DRIVERS_HWINFO_H
#define STAND_IN_DRIVERS_HWINFO_H

#include <stdint.h>

int hwinfo_get_reset_cause(uint32_t *cause);
int hwinfo_clear_reset_cause(void);

#endif
