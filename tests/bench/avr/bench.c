/* Usage: bench DIRECTORY_OF_IMAGES RESULTS.json [--profile | --bars]
 * Measures the signer on a simulated ATmega2560, merges the figures into the results, and fails if one misses its bar.
 * --bars leaves out the builds that have no bar.
 * docs/performance.md gives the method. */
#include "board.h"
#include "scheme.h"

#include <jansson.h>
#include <sodium.h>
#include <unistd.h>

enum { EPOCH_LENGTH = 256, LOGS_IN_EPOCH = EPOCH_LENGTH - 1, NO_BAR = 0 };

typedef struct {
    uint64_t cycles;
    uint64_t online_cycles;
    uint64_t roll_over_cycles;
    uint64_t secret;
    uint64_t flash;
    uint64_t state;
    uint64_t stack;
} figures;

typedef struct {
    char key[48];
    uint64_t value;
    uint64_t bar;
} result;

static bool profiling;
static result results[80];
static size_t result_count;

static bool is_firmware_or_port(const char *object) {
    return strstr(object, "/crtatmega") || strstr(object, "firmware/main") ||
           (strstr(object, "device/ports/avr/") && !strstr(object, "avr/kernels/"));
}

/* The image, less the start-up code, the firmware and the port's drivers: library routines, padding and ESEM2's
 * table count as the signer's. So does any static RAM outside those objects. */
static void read_link_map(const char *path, const simulator *sim, figures *out) {
    FILE *map = fopen(path, "r");
    char line[1024], section[256] = "";
    bool placed = false;

    CHECK(map, "cannot read %s", path);
    out->flash = sim->image.flashsize;
    while (fgets(line, sizeof line, map)) {
        const char *numbers = strstr(line, " 0x");
        unsigned long address, size;
        char object[512];
        placed |= strncmp(line, "Linker script and memory map", 28) == 0;
        if (line[0] == '.') {
            sscanf(line, "%255s", section);
        } else if (placed && numbers && sscanf(numbers, " 0x%lx 0x%lx %511s", &address, &size, object) == 3) {
            const bool data = strcmp(section, ".data") == 0;
            if (is_firmware_or_port(object)) {
                out->flash -= data || strcmp(section, ".text") == 0 ? size : 0;
            } else {
                out->state += data || strcmp(section, ".bss") == 0 ? size : 0;
            }
        }
    }
    fclose(map);
    CHECK(out->flash < sim->image.flashsize, "%s names no object of the firmware", path);
}

static uint64_t mean(uint64_t total, unsigned count) {
    return (total + count - 1) / count;
}

/* The first entries are prepared one by one. The next LOGS_IN_EPOCH are not, and exactly one of them rolls over. */
static void time_entries(board *b, unsigned prepared, figures *out) {
    uint64_t total = 0;

    board_start(b);
    for (unsigned i = 0; i < prepared; i++) {
        board_call(b, "sealtrail_prepare");
        total += board_log(b);
    }
    out->online_cycles = mean(total, prepared);

    if (profiling) {
        sim_start_profile(b->sim);
    }
    total = 0;
    for (unsigned i = 0; i < LOGS_IN_EPOCH; i++) {
        const uint64_t cycles = board_log(b);
        out->roll_over_cycles = cycles > out->roll_over_cycles ? cycles : out->roll_over_cycles;
        total += cycles;
    }
    out->cycles = mean(total, LOGS_IN_EPOCH);
    if (profiling) {
        sim_print_profile(b->sim, LOGS_IN_EPOCH);
    }
    CHECK(b->verified == 1 + prepared + EPOCH_LENGTH, "%u signatures came", b->verified);
}

/* The other calls are made for their depth of stack. */
static void finish_life(board *b) {
    board_call(b, "sealtrail_heartbeat");
    board_call(b, "sealtrail_close");
    board_call(b, "sealtrail_flush");
    board_call(b, "sealtrail_stop");
}

static figures measure_image(const char *directory, const char *name, uint8_t scheme, uint8_t suite) {
    char path[4096];
    uint8_t state_bytes[2];
    figures out = {0};

    snprintf(path, sizeof path, "%s/%s.elf", directory, name);
    random_restart();
    board *b = board_open(path, scheme, suite, EPOCH_LENGTH);
    time_entries(b, scheme == SEALTRAIL_SCHEME_FLRSHA ? LOGS_IN_EPOCH : 16, &out);
    finish_life(b);
    printf("%s: %u signatures verified\n", name, b->verified);

    sim_get(b->sim, state_bytes, (uint16_t)sim_symbol(b->sim, "state_bytes"), 2);
    out.state = state_bytes[0] + 256u * state_bytes[1];
    out.stack = b->peak_stack;
    out.secret = st_secret_size(&b->model.identity);
    snprintf(path, sizeof path, "%s/%s.map", directory, name);
    read_link_map(path, b->sim, &out);
    board_close(b);
    return out;
}

static figures measure(const char *directory, uint8_t scheme, uint8_t suite) {
    char name[32];

    snprintf(name, sizeof name, "bench-%s-%s", scheme_name(scheme), suite == SEALTRAIL_SUITE_ASCON ? "ascon" : "aes");
    return measure_image(directory, name, scheme, suite);
}

static void merge_into(const char *path) {
    json_t *all = access(path, F_OK) == 0 ? json_load_file(path, 0, NULL) : json_object();

    CHECK(json_is_object(all), "%s is not a JSON object; delete it and run again", path);
    for (size_t i = 0; i < result_count; i++) {
        json_object_set_new(all, results[i].key, json_integer((json_int_t)results[i].value));
    }
    CHECK(json_dump_file(all, path, JSON_INDENT(2) | JSON_SORT_KEYS | JSON_REAL_PRECISION(12)) == 0, "cannot write %s",
          path);
    json_decref(all);
}

static bool report(void) {
    bool all_met = true;
    for (const result *r = results; r < results + result_count; r++) {
        printf("  %-36s %8llu", r->key, (unsigned long long)r->value);
        if (r->bar != NO_BAR) {
            printf("  %s %llu", r->value <= r->bar ? "at most" : "MISSES", (unsigned long long)r->bar);
            all_met &= r->value <= r->bar;
        }
        putchar('\n');
    }
    return all_met;
}

static void record(const char *prefix, const char *suffix, uint64_t value, uint64_t bar) {
    CHECK(result_count < COUNT(results), "too many results");
    result *r = &results[result_count++];
    *r = (result){.value = value, .bar = bar};
    snprintf(r->key, sizeof r->key, "%s_%s", prefix, suffix);
}

static void record_build(const char *cycles_prefix, const char *size_prefix, figures got, figures bars) {
    record(cycles_prefix, "cycles", got.cycles, bars.cycles);
    record(cycles_prefix, "online_cycles", got.online_cycles, bars.online_cycles);
    record(cycles_prefix, "roll_over_cycles", got.roll_over_cycles, NO_BAR);
    record(size_prefix, "flash_bytes", got.flash, bars.flash);
    record(size_prefix, "ram_bytes", got.state + got.stack, bars.state + bars.stack);
}

static void measure_flrsha(const char *directory) {
    const figures ascon = measure(directory, SEALTRAIL_SCHEME_FLRSHA, SEALTRAIL_SUITE_ASCON);
    const figures aes = measure(directory, SEALTRAIL_SCHEME_FLRSHA, SEALTRAIL_SUITE_AES_SHA256);

    record_build("flrsha_ascon", "signer", ascon,
                 (figures){.cycles = 230000, .online_cycles = 95000, .flash = 12288, .state = 768});
    record("signer", "stack_bytes", ascon.stack, NO_BAR);
    record_build("flrsha_aes_sha256", "signer_aes_sha256", aes, (figures){.cycles = 150000});
    record("flrsha", "key_bytes", aes.secret, NO_BAR);
}

/* Every other image has room for three shares only. */
static void measure_default_shares(const char *directory) {
    const figures got =
        measure_image(directory, "bench-default-shares", SEALTRAIL_SCHEME_FLRSHA, SEALTRAIL_SUITE_ASCON);

    record_build("default_shares", "default_shares", got, (figures){0});
}

/* The bar is on the faster suite. */
static void measure_fixed_key(const char *directory, uint8_t scheme, uint64_t bar, bool both_suites) {
    uint64_t fastest = UINT64_MAX, secret = 0;

    for (uint8_t suite = both_suites ? 1 : 2; suite <= SEALTRAIL_SUITE_AES_SHA256; suite++) {
        const figures got = measure(directory, scheme, suite);
        char prefix[24];
        snprintf(prefix, sizeof prefix, "%s_%s", scheme_name(scheme),
                 suite == SEALTRAIL_SUITE_ASCON ? "ascon" : "aes_sha256");
        record_build(prefix, prefix, got, (figures){0});
        fastest = got.cycles < fastest ? got.cycles : fastest;
        secret = got.secret;
    }
    record(scheme_name(scheme), "cycles", fastest, bar);
    record(scheme_name(scheme), "key_bytes", secret, NO_BAR);
}

int main(int argc, char **argv) {
    const bool bars_only = argc == 4 && strcmp(argv[3], "--bars") == 0;

    profiling = argc == 4 && strcmp(argv[3], "--profile") == 0;
    CHECK(argc == 3 + profiling + bars_only && sodium_init() >= 0,
          "usage: %s DIRECTORY_OF_IMAGES RESULTS.json [--profile | --bars]", argv[0]);
    measure_flrsha(argv[1]);
    if (!bars_only) {
        measure_default_shares(argv[1]);
    }
    measure_fixed_key(argv[1], SEALTRAIL_SCHEME_LRSHA, 130000, !bars_only);
    measure_fixed_key(argv[1], SEALTRAIL_SCHEME_ESEM, 500000, !bars_only);
    measure_fixed_key(argv[1], SEALTRAIL_SCHEME_ESEM2, 250000, !bars_only);
    merge_into(argv[2]);
    return report() ? 0 : 1;
}
