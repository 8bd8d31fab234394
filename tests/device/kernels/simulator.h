/* Calls the functions of an AVR image in simavr, and watches each instruction that they run. */
#ifndef KERNELS_SIMULATOR_H
#define KERNELS_SIMULATOR_H

#include "check.h"

#include <sim_avr.h>
#include <sim_elf.h>

typedef struct {
    uint16_t result;
    uint64_t cycles; /* With the return, without the call. */
    uint64_t path;   /* A hash of the address of every instruction run, in order. */
    unsigned stack;  /* The most bytes in use, the return address included. */
} call_report;

typedef struct {
    avr_t *avr;
    elf_firmware_t image;
    /* Before every instruction, save all registers below the stack pointer, as the worst interrupt handler would. */
    bool interrupted;
    uint16_t stack_top;
    uint16_t free_start;
    uint16_t guards[16];
    size_t guard_count;
    call_report last;
    uint64_t *profile; /* Unless NULL, gathers the cycles spent at each word of flash. */
} simulator;

/* Loads an image and runs it until it reaches the function `idle`. */
simulator *sim_open(const char *path, const char *mcu);
void sim_close(simulator *sim);

/* A function's address in bytes, or a variable's in RAM. */
uint32_t sim_symbol(const simulator *sim, const char *name);

/* Copies bytes to free RAM, at no particular alignment, for the next call. NULL reserves room only. */
uint16_t sim_put(simulator *sim, const void *bytes, size_t size);
void sim_get(const simulator *sim, void *bytes, uint16_t address, size_t size);

/* Passes each word in a register pair from r24 down, as avr-gcc does; a 32-bit argument is its high word, then its low.
 * Fails if the function breaks the calling convention or writes past a buffer. */
call_report sim_call_with(simulator *sim, const char *name, const uint16_t *words, size_t count);
#define sim_call(sim, name, ...)                                                                                       \
    sim_call_with(sim, name, (const uint16_t[]){__VA_ARGS__}, sizeof((const uint16_t[]){__VA_ARGS__}) / 2)

/* Between these two, cycles are gathered by function. The second prints them, divided by `calls`. */
void sim_start_profile(simulator *sim);
void sim_print_profile(simulator *sim, unsigned calls);

/* The data space: registers, I/O with the flags, and RAM. */
size_t sim_memory_size(const simulator *sim);

#endif
