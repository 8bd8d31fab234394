/* After each public call, searches the AVR's RAM and registers for every secret that the signer has used so far. */
#include "board.h"
#include "tests.h"

/* Any five bytes in a row count as a find. Ascon's assembly keeps part of its state complemented. */
enum { FRAGMENT = 5 };

typedef struct {
    const char *what;
    uint8_t bytes[FRAGMENT];
} fragment;

static fragment fragments[200000];
static size_t fragment_count;

static void remember(const char *what, const uint8_t *bytes, size_t size) {
    for (size_t start = 0; start + FRAGMENT <= size; start++) {
        CHECK(fragment_count + 2 <= COUNT(fragments), "too many secrets");
        fragment *plain = &fragments[fragment_count++], *complemented = &fragments[fragment_count++];
        plain->what = complemented->what = what;
        for (size_t i = 0; i < FRAGMENT; i++) {
            plain->bytes[i] = bytes[start + i];
            complemented->bytes[i] = (uint8_t)~bytes[start + i];
        }
    }
}

static int by_bytes(const void *a, const void *b) {
    return memcmp(((const fragment *)a)->bytes, ((const fragment *)b)->bytes, FRAGMENT);
}

/* What kind of secret is in memory, or NULL. */
static const char *find_secret(const board *b) {
    qsort(fragments, fragment_count, sizeof *fragments, by_bytes);
    for (size_t address = 0; address + FRAGMENT <= sim_memory_size(b->sim); address++) {
        fragment here = {0};
        sim_get(b->sim, here.bytes, (uint16_t)address, FRAGMENT);
        const fragment *found = bsearch(&here, fragments, fragment_count, sizeof *fragments, by_bytes);
        if (found) {
            return found->what;
        }
    }
    return NULL;
}

static board *open_watched(const char *image, uint8_t suite) {
    fragment_count = 0;
    model_spy = remember;
    return board_open(image_path(image), SEALTRAIL_SCHEME_FLRSHA, suite, 4);
}

static void expect_clean(const board *b, const char *call) {
    const char *what = find_secret(b);
    CHECK(!what, "after %s, with %u entries signed, memory holds %s", call, b->verified, what);
}

/* No frame tells the model of this step. All that it uses is spent, but for the one-time key itself. */
static void prepare(board *b) {
    board_call(b, "sealtrail_prepare");
    model_device ahead = b->model;
    model_key_at(&ahead, ahead.index);
}

static void check_life(board *b, const char *last_call) {
    board_start(b);
    expect_clean(b, "start");
    for (unsigned i = 0; i < 7; i++) {
        if (i >= 4) {
            prepare(b);
            expect_clean(b, "prepare");
        }
        board_log(b);
        expect_clean(b, "log");
    }
    board_call(b, "sealtrail_heartbeat");
    expect_clean(b, "heartbeat");

    board_call(b, last_call);
    if (b->model.identity.scheme == SEALTRAIL_SCHEME_FLRSHA) {
        remember("the last key", (const uint8_t *)b->model.keys, 3 * sizeof *b->model.keys);
    } else {
        remember("a seed", (const uint8_t *)b->model.seeds, 3 * sizeof *b->model.seeds);
        remember("y", b->model.fixed_key, 32);
    }
    expect_clean(b, last_call);
    CHECK(b->verified >= 11, "only %u entries came", b->verified);
}

static void no_used_secret_is_in_memory_after_any_call(void) {
    EACH_SUITE(suite) {
        for (unsigned i = 0; i < 4; i++) {
            board *b = open_watched(suite == SEALTRAIL_SUITE_ASCON ? "bench-flrsha-ascon" : "bench-flrsha-aes", suite);
            b->sim->interrupted = i / 2;
            check_life(b, i % 2 ? "sealtrail_close" : "sealtrail_stop");
            board_close(b);
        }
    }
}

static void the_search_catches_a_build_that_does_not_wipe_its_stack(void) {
    EACH_SUITE(suite) {
        board *b = open_watched("bench-unwiped", suite);
        board_start(b);
        prepare(b);
        CHECK(find_secret(b), "nothing is found in suite %u", suite);
        board_close(b);
    }
}

static board *open_fixed(uint8_t scheme) {
    char image[32];
    snprintf(image, sizeof image, "bench-%s-aes", scheme_name(scheme));
    model_spy = NULL;
    return board_open(image_path(image), scheme, SEALTRAIL_SUITE_AES_SHA256, 4);
}

/* ESEM would give the same round keys a hundred times an entry. */
static void remember_but_round_keys(const char *what, const uint8_t *bytes, size_t size) {
    if (!strstr(what, "round keys")) {
        remember(what, bytes, size);
    }
}

static void a_fixed_key_leaves_no_used_r_in_memory_and_no_key_once_stopped(void) {
    for (uint8_t scheme = SEALTRAIL_SCHEME_LRSHA; scheme <= SEALTRAIL_SCHEME_ESEM2; scheme++) {
        board *b = open_fixed(scheme);
        fragment_count = 0;
        model_spy = remember_but_round_keys;
        b->sim->interrupted = true;
        check_life(b, scheme % 2 ? "sealtrail_close" : "sealtrail_stop");
        board_close(b);
    }
}

static void reading_the_table_takes_one_path_whatever_is_chosen(void) {
    board *b = open_fixed(SEALTRAIL_SCHEME_ESEM2);
    call_report first = {0};

    board_start(b);
    for (unsigned i = 0; i < 3; i++) {
        board_call(b, "sealtrail_prepare");
        first = i ? first : b->sim->last;
        CHECK(first.cycles == b->sim->last.cycles && first.path == b->sim->last.path, "entry %u differs", i);
        board_log(b);
    }
    board_close(b);
}

static void one_wrong_bit_in_the_table_stops_the_start(void) {
    static const size_t places[] = {0, 128 * 32 + 31, 3 * 128 * 32 - 1};
    board *b = open_fixed(SEALTRAIL_SCHEME_ESEM2);

    for (size_t i = 0; i < COUNT(places); i++) {
        board_table(b)[places[i]] ^= 1;
        CHECK(board_try_start(b) == SEALTRAIL_ERR_TABLE && !b->line_length, "byte %zu can change", places[i]);
        board_table(b)[places[i]] ^= 1;
    }
    board_start(b);
    CHECK(b->verified == 1, "the right table does not start at index 0");
    board_close(b);
}

void test_signer(void) {
    RUN(no_used_secret_is_in_memory_after_any_call, );
    RUN(the_search_catches_a_build_that_does_not_wipe_its_stack, );
    RUN(a_fixed_key_leaves_no_used_r_in_memory_and_no_key_once_stopped, );
    RUN(reading_the_table_takes_one_path_whatever_is_chosen, );
    RUN(one_wrong_bit_in_the_table_stops_the_start, );
    model_spy = NULL;
}
