/* Resets, which end the process, and what the next run finds of them. */
#include "stand_in.h"

#include <stdarg.h>
#include <string.h>
#include <unistd.h>
#include <zephyr/drivers/hwinfo.h>
#include <zephyr/fatal.h>
#include <zephyr/linker/linker-defs.h>
#include <zephyr/sys/reboot.h>

extern char __start_noinit_ram[], __stop_noinit_ram[];
#define RAM_SIZE ((uintptr_t)__stop_noinit_ram - (uintptr_t)__start_noinit_ram)

enum { RESET_SOFTWARE = 2, RESET_POR = 8 };

char __rom_region_start[150000];
static uint32_t reset_cause = RESET_POR;

void stand_in_warm_reset(void) {
    FILE *ram = fopen("ram.bin", "wb");

    REQUIRE(ram && fwrite(__start_noinit_ram, RAM_SIZE, 1, ram) == 1);
    fclose(ram);
    _exit(0);
}

void sys_reboot(int type) {
    ARG_UNUSED(type);
    stand_in_warm_reset();
}

void sys_poweroff(void) {
    _exit(0);
}

void assert_print(const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    vprintk(format, arguments);
    va_end(arguments);
}

int hwinfo_get_reset_cause(uint32_t *cause) {
    *cause = reset_cause;
    return 0;
}

int hwinfo_clear_reset_cause(void) {
    reset_cause = 0;
    return 0;
}

void stand_in_power_up(void) {
    FILE *ram = fopen("ram.bin", "rb");

    for (size_t i = 0; i < sizeof __rom_region_start; i++) {
        __rom_region_start[i] = (char)(i % 127);
    }
    memset(__start_noinit_ram, 0xa5, RAM_SIZE);
    if (ram) {
        REQUIRE(fread(__start_noinit_ram, RAM_SIZE, 1, ram) == 1);
        fclose(ram);
        unlink("ram.bin");
        reset_cause = RESET_SOFTWARE;
    }
}
