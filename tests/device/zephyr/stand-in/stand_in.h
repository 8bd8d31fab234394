/* The stand-in's own controls, for the scenarios. It works in the current folder: flash.bin is the flash, and ram.bin,
 * if present, is the RAM that a warm reset left. */
#ifndef STAND_IN_H
#define STAND_IN_H

#include <stdlib.h>
#include <zephyr/kernel.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (printk("%s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))

extern _Thread_local bool stand_in_is_interrupt;

/* Called in each write to flash, and gives its result. */
extern int (*_Atomic stand_in_on_flash_write)(void);

/* A number from the environment. */
long stand_in_setting(const char *name, long otherwise);

void stand_in_start_thread(k_tid_t thread);
void stand_in_power_up(void);

/* As by a watchdog, with no word to anybody. */
FUNC_NORETURN void stand_in_warm_reset(void);

/* While its thread is starved, the logger queues 64 messages and drops the oldest. */
void stand_in_pause_logger(bool paused);

/* Waits until the logger has nothing left to do. */
void stand_in_settle(void);

#endif
