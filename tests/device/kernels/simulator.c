#include "simulator.h"

#include <stdarg.h>

enum { GUARD = 0xa7, LEAST_STACK = 800, MOST_CYCLES = 400000000 };
static const uint8_t saved_registers[] = {2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 28, 29};

static void log_errors_only(avr_t *avr, const int level, const char *format, va_list arguments) {
    (void)avr;
    if (level == LOG_ERROR) {
        vfprintf(stderr, format, arguments);
    }
}

static uint16_t stack_pointer(const avr_t *avr) {
    return (uint16_t)(avr->data[R_SPL] | avr->data[R_SPH] << 8);
}

static void step(avr_t *avr, uint64_t start) {
    const int state = avr_run(avr);
    CHECK(state == cpu_Running && avr->cycle - start < MOST_CYCLES, "the AVR crashed or hung at 0x%x", avr->pc);
}

uint32_t sim_symbol(const simulator *sim, const char *name) {
    uint32_t i = 0;
    while (i < sim->image.symbolcount && strcmp(sim->image.symbol[i]->symbol, name) != 0) {
        i++;
    }
    CHECK(i < sim->image.symbolcount, "the image has no symbol %s", name);
    return sim->image.symbol[i]->addr & 0x7fffff;
}

simulator *sim_open(const char *path, const char *mcu) {
    simulator *sim = calloc(1, sizeof *sim);
    avr_global_logger_set(log_errors_only);
    CHECK(sim && elf_read_firmware(path, &sim->image) == 0 && sim->image.flashsize, "cannot read %s", path);
    sim->avr = avr_make_mcu_by_name(mcu);
    CHECK(sim->avr && avr_init(sim->avr) == 0, "simavr has no %s", mcu);
    sim->image.frequency = 16000000;
    avr_load_firmware(sim->avr, &sim->image);

    for (const uint32_t idle = sim_symbol(sim, "idle"); sim->avr->pc != idle;) {
        step(sim->avr, 0);
    }
    sim->stack_top = stack_pointer(sim->avr);
    sim->free_start = (uint16_t)sim_symbol(sim, "_end");
    return sim;
}

void sim_close(simulator *sim) {
    avr_terminate(sim->avr);
    free(sim);
}

size_t sim_memory_size(const simulator *sim) {
    return sim->avr->ramend + 1u;
}

uint16_t sim_put(simulator *sim, const void *bytes, size_t size) {
    const uint16_t address = sim->guard_count ? (uint16_t)(sim->guards[sim->guard_count - 1] + 1) : sim->free_start;
    CHECK(address + size + LEAST_STACK < sim->stack_top && sim->guard_count < COUNT(sim->guards), "out of AVR RAM");
    if (bytes) {
        memcpy(sim->avr->data + address, bytes, size);
    } else {
        memset(sim->avr->data + address, 0xcc, size);
    }
    sim->avr->data[address + size] = GUARD;
    sim->guards[sim->guard_count++] = (uint16_t)(address + size);
    return address;
}

void sim_get(const simulator *sim, void *bytes, uint16_t address, size_t size) {
    memcpy(bytes, sim->avr->data + address, size);
}

/* The return address is 0, the reset vector, which no function reaches in any other way. */
static void enter(simulator *sim, const char *name, const uint16_t *words, size_t count) {
    avr_t *avr = sim->avr;
    const uint16_t pointer = (uint16_t)(sim->stack_top - avr->address_size);

    for (uint8_t i = 0; i < 32; i++) {
        avr->data[i] = i == 1 ? 0 : (uint8_t)(0x80 + 3 * i);
    }
    for (size_t i = 0; i < count; i++) {
        avr->data[24 - 2 * i] = (uint8_t)words[i];
        avr->data[25 - 2 * i] = (uint8_t)(words[i] >> 8);
    }
    memset(avr->sreg, 1, sizeof avr->sreg);
    memset(avr->data + pointer + 1, 0, avr->address_size);
    avr->data[R_SPL] = (uint8_t)pointer;
    avr->data[R_SPH] = (uint8_t)(pointer >> 8);
    avr->pc = sim_symbol(sim, name);
}

static uint8_t status_register(const avr_t *avr) {
    unsigned flags = 0;
    for (unsigned bit = 0; bit < 8; bit++) {
        flags |= (avr->sreg[bit] ? 1u : 0u) << bit;
    }
    return (uint8_t)flags;
}

/* A return address of three bytes, the flags, RAMPZ, EIND and the registers. */
static void interrupt(avr_t *avr) {
    uint8_t *frame = avr->data + stack_pointer(avr) - 37;
    memcpy(frame, avr->data, 32);
    memset(frame + 32, 0x11, 6);
    frame[34] = status_register(avr);
}

static bool is_out_to(const avr_t *avr, unsigned address) {
    const unsigned port = address - 32;
    const unsigned opcode = avr->flash[avr->pc] | (unsigned)avr->flash[avr->pc + 1] << 8;
    return (opcode & 0xfe0f) == (0xb800 | (port & 0x30) << 5 | (port & 0x0f));
}

static call_report run_until_return(simulator *sim) {
    avr_t *avr = sim->avr;
    const uint64_t start = avr->cycle;
    call_report report = {0};
    bool pointer_half_set = false;

    while (avr->pc != 0) {
        if (!pointer_half_set) {
            const unsigned depth = (unsigned)(sim->stack_top - stack_pointer(avr));
            report.stack = depth > report.stack ? depth : report.stack;
            if (sim->interrupted && avr->sreg[S_I]) {
                interrupt(avr);
            }
        }
        pointer_half_set = is_out_to(avr, R_SPH) || (pointer_half_set && !is_out_to(avr, R_SPL));
        report.path = (report.path ^ avr->pc) * 0x100000001b3;
        const uint64_t before = avr->cycle, word = avr->pc / 2;
        step(avr, start);
        if (sim->profile) {
            sim->profile[word] += avr->cycle - before;
        }
    }
    report.cycles = avr->cycle - start;
    report.result = (uint16_t)(avr->data[24] | avr->data[25] << 8);
    avr->data[R_SREG] = status_register(avr);
    return report;
}

call_report sim_call_with(simulator *sim, const char *name, const uint16_t *words, size_t count) {
    const avr_t *avr = sim->avr;
    uint8_t before[32];

    enter(sim, name, words, count);
    memcpy(before, avr->data, sizeof before);
    sim->last = run_until_return(sim);

    CHECK(stack_pointer(avr) == sim->stack_top && avr->data[1] == 0 && avr->sreg[S_I],
          "%s did not restore the stack pointer, r1 or the interrupt flag", name);
    for (size_t i = 0; i < sizeof saved_registers; i++) {
        const uint8_t r = saved_registers[i];
        CHECK(avr->data[r] == before[r], "%s did not restore r%u", name, r);
    }
    for (; sim->guard_count; sim->guard_count--) {
        CHECK(avr->data[sim->guards[sim->guard_count - 1]] == GUARD, "%s wrote past a buffer", name);
    }
    return sim->last;
}

void sim_start_profile(simulator *sim) {
    sim->profile = calloc(sim->image.flashsize / 2 + 1, sizeof *sim->profile);
    CHECK(sim->profile, "out of memory");
}

/* simavr keeps the symbols in order of address. The linker's REGION symbols are sizes, not places. */
void sim_print_profile(simulator *sim, unsigned calls) {
    const char *name = "";
    uint32_t at = 0;

    for (uint32_t i = 0; i < sim->image.symbolcount; i++) {
        const avr_symbol_t *next = sim->image.symbol[i];
        uint64_t cycles = 0;
        if (strstr(next->symbol, "_REGION_")) {
            continue;
        }
        for (; at < next->addr && at < sim->image.flashsize; at += 2) {
            cycles += sim->profile[at / 2];
        }
        if (cycles >= calls) {
            printf("%8llu %s\n", (unsigned long long)(cycles / calls), name);
        }
        name = next->symbol;
    }
    free(sim->profile);
    sim->profile = NULL;
}
