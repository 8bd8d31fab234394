/* Reboots and power-offs, which end the process. */
#ifndef STAND_IN_SYS_REBOOT_H
#define STAND_IN_SYS_REBOOT_H

#include <zephyr/kernel.h>

enum { SYS_REBOOT_WARM, SYS_REBOOT_COLD };

FUNC_NORETURN void sys_reboot(int type);
FUNC_NORETURN void sys_poweroff(void);

#endif
