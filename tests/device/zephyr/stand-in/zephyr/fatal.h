/* Fatal errors and assertions. */
#ifndef STAND_IN_FATAL_H
#define STAND_IN_FATAL_H

#include <zephyr/kernel.h>

struct arch_esf;
void k_sys_fatal_error_handler(unsigned int reason, const struct arch_esf *frame);
__printf_like(1, 2) void assert_print(const char *format, ...);

#endif
