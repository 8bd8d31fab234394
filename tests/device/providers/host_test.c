/* Tests the provider that is linked, for the one suite of the build. */
#include "crypto/suite.h"
#include "scheme.h"
#include "vectors.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef TESTS_PSA
#include <psa/crypto.h>
#endif

/* Needles are held masked, so that a search does not find the needle itself. */
enum { MASK = 0x5a, NEEDLE_SIZE = 8 };

/* The key of FIPS 197 appendix A.1, and the first half of its last round key, as bytes and as words. */
static const volatile uint8_t masked_key[16] = {0x71, 0x24, 0x4f, 0x4c, 0x72, 0xf4, 0x88, 0xfc,
                                                0xf1, 0xad, 0x4f, 0xd2, 0x53, 0x95, 0x15, 0x66};
static const volatile uint8_t masked_round_key[2][NEEDLE_SIZE] = {{0x8a, 0x4e, 0xa3, 0xf2, 0x93, 0xb4, 0x7f, 0xd3},
                                                                  {0xf2, 0xa3, 0x4e, 0x8a, 0xd3, 0x7f, 0xb4, 0x93}};

static uint8_t keys[16 * 2];
static uint8_t out[ST_EXPAND_ROOM];

static bool range_holds(const uint8_t *from, const uint8_t *end, const volatile uint8_t *needle) {
    for (; from + NEEDLE_SIZE <= end; from++) {
        size_t same = 0;
        while (same < NEEDLE_SIZE && (from[same] ^ needle[same]) == MASK) {
            same++;
        }
        if (same == NEEDLE_SIZE) {
            return true;
        }
    }
    return false;
}

/* Searches all that the process can write: stacks, heap, and every library's data. */
static bool memory_holds(const volatile uint8_t *needle) {
    FILE *maps = fopen("/proc/self/maps", "r");
    void *from, *end;
    char access[5];
    bool found = false;

    if (!maps) {
        perror("/proc/self/maps");
        exit(2);
    }
    while (fscanf(maps, "%p-%p %4s%*[^\n]", &from, &end, access) == 3) {
        found |= access[0] == 'r' && access[1] == 'w' && range_holds(from, end, needle);
    }
    fclose(maps);
    return found;
}

/* On a stack of its own, which nothing overwrites before the search. */
static void run_aside(void (*work)(void)) {
    static uint8_t stack[1 << 16];
    static ucontext_t caller, callee;

    getcontext(&callee);
    callee.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    callee.uc_link = &caller;
    makecontext(&callee, work, 0);
    swapcontext(&caller, &callee);
}

static void load_keys(void) {
    for (size_t i = 0; i < sizeof keys; i++) {
        ((volatile uint8_t *)keys)[i] = masked_key[i % 16] ^ MASK;
    }
}

static void derive(void) {
    static const sealtrail_identity identity = {
        .scheme = SEALTRAIL_SCHEME_FLRSHA, .suite = SEALTRAIL_SUITE, .shares = 2};
    static sealtrail_one_time_key key;

    st_scheme_derive(&key, keys, &identity, 1);
}

static void expand(void) {
    static const uint8_t nonce[16];

    st_expand(SEALTRAIL_SUITE, out, 95, keys, nonce);
}

static bool a_used_key_is_nowhere_in_memory(void) {
    load_keys();
    const bool search_works = memory_holds(masked_key) && memory_holds(masked_key + 8);
    run_aside(derive);
    return search_works && !memory_holds(masked_key) && !memory_holds(masked_key + 8);
}

/* With no help from the scheme's wipe of the stack. */
static bool expand_wipes_its_round_keys(void) {
    load_keys();
    run_aside(expand);
    return !memory_holds(masked_round_key[0]) && !memory_holds(masked_round_key[1]);
}

static bool reproduces_the_signing_vectors(void) {
    const vector_score score = sign_vectors();

    return score.reproduced >= 6 && score.wrong == 0;
}

static bool the_digest_does_not_depend_on_where_spans_end(void) {
    uint8_t message[150], whole[32], pieces[32];
    bool same = true;

    for (size_t i = 0; i < sizeof message; i++) {
        message[i] = (uint8_t)(i * 7);
    }
    st_digest(SEALTRAIL_SUITE, whole, &(st_span){message, sizeof message}, 1);
    for (size_t cut = 0; cut <= sizeof message; cut++) {
        const st_span spans[3] = {{message, cut}, {NULL, 0}, {message + cut, sizeof message - cut}};
        st_digest(SEALTRAIL_SUITE, pieces, spans, 3);
        same &= memcmp(whole, pieces, sizeof whole) == 0;
    }
    return same;
}

#ifdef TESTS_PSA
static bool expand_does_not_return_without_a_free_key_slot(void) {
    int status = 0;

    if (fork() == 0) {
        psa_key_attributes_t attributes = psa_key_attributes_init();
        psa_key_id_t id;
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        psa_set_key_type(&attributes, PSA_KEY_TYPE_AES);
        for (int i = 0; i < 1000 && psa_import_key(&attributes, keys, 16, &id) == PSA_SUCCESS; i++) {
        }
        expand();
        _exit(0);
    }
    wait(&status);
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT;
}
#endif

static bool report(const char *behaviour, bool passed) {
    printf("  %s %s\n", passed ? "ok    " : "FAILED", behaviour);
    return passed;
}

#define PASSES(test) report(#test, test())

int main(void) {
    bool passed = report("passes_the_self_test", st_self_test());

    passed &= PASSES(reproduces_the_signing_vectors);
    passed &= PASSES(the_digest_does_not_depend_on_where_spans_end);
    passed &= PASSES(a_used_key_is_nowhere_in_memory);
    if (SEALTRAIL_SUITE == SEALTRAIL_SUITE_AES_SHA256) {
        passed &= PASSES(expand_wipes_its_round_keys);
    }
#ifdef TESTS_PSA
    passed &= PASSES(expand_does_not_return_without_a_free_key_slot);
#endif
    return !passed;
}
