/* Runs each step of the scheme on an AVR with different secrets. Nothing but its results may tell the runs apart. */
#include "tests.h"

typedef enum { OPEN_EPOCH, DERIVE, SIGN, STEPS } step;

/* Each suite of FLRSHA, LRSHA and ESEM. ESEM2 is ESEM's code with other numbers. */
#define EACH_DEVICE(device)                                                                                            \
    for (sealtrail_identity device = {{7}, 1, 1, 3}; device.scheme <= SEALTRAIL_SCHEME_ESEM;                           \
         device = next_device(device))

static sealtrail_identity next_device(sealtrail_identity device) {
    device.scheme += device.suite == SEALTRAIL_SUITE_AES_SHA256;
    device.suite = device.suite == SEALTRAIL_SUITE_ASCON ? SEALTRAIL_SUITE_AES_SHA256 : SEALTRAIL_SUITE_ASCON;
    device.shares = device.scheme == SEALTRAIL_SCHEME_FLRSHA ? 3 : 2;
    return device;
}

#define WHERE "step %d of scheme %u in suite %u"
#define HERE(which, device) (int)(which), (device).scheme, (device).suite

/* Trial 0 has secrets of all zeros, trial 1 of all ones, and the rest are random. x is public, and stays the same. */
static void run_step(const target *t, step which, sealtrail_identity identity, unsigned trial) {
    static const uint8_t message[12 + 32] = {1, 6};
    scheme_state state;

    random_bytes((uint8_t *)&state, sizeof state);
    if (trial < 2) {
        memset(&state, trial ? 0xff : 0, sizeof state);
    }
    state.key.y[31] &= 0x7f;
    state.key.r[31] &= 0x7f;
    memset(state.key.x, 0x5a, sizeof state.key.x);

    if (which == OPEN_EPOCH) {
        run_open_epoch(t, &state, &identity, 9);
    } else if (which == DERIVE) {
        run_derive(t, &state, &identity, 9);
    } else {
        static const sealtrail_one_time_key wiped;
        run_sign(t, &state, &identity, message, sizeof message);
        CHECK_SAME(&state.key, &wiped, sizeof wiped);
    }
}

static bool same_timing(call_report a, call_report b) {
    return a.cycles == b.cycles && a.path == b.path;
}

static void cycles_and_branches_do_not_depend_on_secrets(const target *t) {
    EACH_DEVICE(device) {
        for (step which = OPEN_EPOCH; which < STEPS; which++) {
            run_step(t, which, device, 0);
            const call_report first = t->sim->last;
            for (unsigned trial = 1; trial < 4 + (device.scheme == SEALTRAIL_SCHEME_FLRSHA ? t->cases / 100 : 0);
                 trial++) {
                run_step(t, which, device, trial);
                CHECK(same_timing(first, t->sim->last), WHERE ", trial %u", HERE(which, device), trial);
            }
        }
    }
}

static void the_timing_check_catches_an_early_exit(const target *t) {
    const uint8_t secrets[2][16] = {{0, 1}, {0, 0, 1}}, guess[16] = {0};
    call_report reports[2];
    for (size_t i = 0; i < 2; i++) {
        reports[i] =
            sim_call(t->sim, "early_exit_compare", sim_put(t->sim, secrets[i], 16), sim_put(t->sim, guess, 16));
    }
    CHECK(!same_timing(reports[0], reports[1]), "memcmp passes for constant time");
}

void test_timing(const target *t) {
    RUN(cycles_and_branches_do_not_depend_on_secrets, t);
    RUN(the_timing_check_catches_an_early_exit, t);
}

/* The lowest address outside the step's own results at which two runs leave different bytes, or -1. This finds a
 * secret in whatever form it was left: complemented, mixed or a single bit in a flag. */
static long first_residue(const target *t, step which, sealtrail_identity identity, size_t lowest) {
    static uint8_t first[0x10000];
    uint8_t *memory = t->sim->avr->data;
    const size_t size = sim_memory_size(t->sim);

    for (unsigned trial = 0; trial < (identity.scheme == SEALTRAIL_SCHEME_FLRSHA ? 8 : 3); trial++) {
        memset(memory + t->sim->free_start, 0xee, t->sim->stack_top - t->sim->free_start);
        run_step(t, which, identity, trial);
        memset(memory + t->sim->free_start, 0, sizeof(scheme_state));
        if (trial == 0) {
            memcpy(first, memory, size);
        }
        for (size_t address = lowest; address < size; address++) {
            if (memory[address] != first[address]) {
                return (long)address;
            }
        }
    }
    return -1;
}

static void nothing_that_depends_on_a_secret_stays_in_ram_or_registers(const target *t) {
    EACH_DEVICE(device) {
        for (unsigned i = 0; i < 2 * STEPS; i++) {
            t->sim->interrupted = i % 2;
            const long address = first_residue(t, (step)(i / 2), device, 0);
            CHECK(address < 0, WHERE " leaves 0x%lx, interrupts %u", HERE(i / 2, device), address, i % 2);
        }
    }
}

static void the_residue_check_catches_a_build_that_does_not_wipe_its_stack(const target *unwiped) {
    EACH_DEVICE(device) {
        for (step which = OPEN_EPOCH; which < STEPS; which++) {
            CHECK(first_residue(unwiped, which, device, 0) >= 0, WHERE " passes", HERE(which, device));
        }
    }
}

/* C cannot clear registers, so only RAM is compared, and with no interrupts to copy them there. */
static void the_portable_code_leaves_nothing_that_depends_on_a_secret_in_ram(const target *portable) {
    portable->sim->interrupted = false;
    EACH_DEVICE(device) {
        for (step which = OPEN_EPOCH; which < STEPS; which++) {
            const long address = first_residue(portable, which, device, portable->sim->avr->ioend + 1u);
            CHECK(address < 0, WHERE " leaves 0x%lx", HERE(which, device), (unsigned long)address);
        }
    }
}

void test_residue(const target *t, const target *portable, const target *unwiped) {
    RUN(the_portable_code_leaves_nothing_that_depends_on_a_secret_in_ram, portable);
    RUN(nothing_that_depends_on_a_secret_stays_in_ram_or_registers, t);
    RUN(the_residue_check_catches_a_build_that_does_not_wipe_its_stack, unwiped);
}
