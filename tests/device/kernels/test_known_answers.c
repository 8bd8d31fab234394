/* The project's signing vectors, and Ascon's published known answers. */
#include "model.h"
#include "tests.h"

#include <jansson.h>
#include <sodium.h>

enum { LONGEST = 1100 };

typedef struct {
    model_device device;
    uint32_t index;
    uint8_t entry[LONGEST];
    size_t size;
    const json_t *commitments;
} vector;

static const char *text(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static model_device read_device(const json_t *group) {
    const json_t *seeds = json_object_get(group, "seeds");
    model_device device = {0};

    EACH_SCHEME(scheme) {
        device.identity.scheme = strcmp(text(group, "scheme"), scheme_name(scheme)) ? device.identity.scheme : scheme;
    }
    if (device.identity.scheme != SEALTRAIL_SCHEME_FLRSHA) {
        from_hex(device.fixed_key, 32, text(group, "y"));
    }
    device.identity.suite = strcmp(text(group, "suite"), "ascon") ? SEALTRAIL_SUITE_AES_SHA256 : SEALTRAIL_SUITE_ASCON;
    device.identity.shares = (uint8_t)json_array_size(seeds);
    device.epoch_length = (uint32_t)json_integer_value(json_object_get(group, "epoch_length"));
    from_hex(device.identity.device_id, 16, text(group, "device_id"));
    for (size_t l = 0; l < device.identity.shares; l++) {
        from_hex(device.seeds[l], 16, json_string_value(json_array_get(seeds, l)));
    }
    return device;
}

static vector vectors[64];
static size_t found;

static void read_vectors(const char *path, size_t expected) {
    const json_t *groups = json_load_file(path, 0, NULL);
    const size_t end = found + expected;

    for (size_t g = 0; g < json_array_size(groups); g++) {
        const json_t *group = json_array_get(groups, g);
        const json_t *entries = json_object_get(group, "entries");
        for (size_t i = 0; i < json_array_size(entries); i++) {
            const json_t *entry = json_array_get(entries, i);
            CHECK(found < COUNT(vectors), "too many vectors");
            vector *v = &vectors[found++];
            v->device = read_device(group);
            v->index = (uint32_t)json_integer_value(json_object_get(entry, "index"));
            v->size = from_hex(v->entry, sizeof v->entry, text(entry, "entry"));
            v->commitments = json_object_get(entry, "commitments");
        }
    }
    CHECK(found == end, "%s should hold %zu entries", path, expected);
}

/* Each device's entries come in order of index. The result lasts for the whole run. */
static const vector *all_vectors(size_t *count) {
    if (!found) {
        read_vectors("tests/vectors/signing.json", 30);
        read_vectors("tests/vectors/schemes.json", 22);
    }
    *count = found;
    return vectors;
}

static void check_commitment(const uint8_t scalar[32], const char *hex) {
    uint8_t point[32], expected[32];
    from_hex(expected, 32, hex);
    CHECK(crypto_scalarmult_ristretto255_base(point, scalar) == 0, "libsodium failed");
    CHECK_SAME(point, expected, 32);
}

static void the_model_gives_the_commitments_of_the_vectors_and_accepts_their_entries(void) {
    size_t count;
    for (const vector *v = all_vectors(&count); count; count--, v++) {
        model_device device = v->device;
        const model_key key = model_key_at(&device, v->index);
        for (size_t l = 0; l < device.identity.shares; l++) {
            if (device.identity.scheme == SEALTRAIL_SCHEME_FLRSHA) {
                check_commitment(key.y[l], text(json_array_get(v->commitments, l), "Y"));
            }
            check_commitment(key.r[l], text(json_array_get(v->commitments, l), "R"));
        }
        device = v->device;
        CHECK(model_verifies(&device, v->entry, v->size), "the entry at %u is refused", v->index);
    }
}

static void the_model_refuses_an_entry_with_a_byte_changed(void) {
    size_t count;
    vector v = all_vectors(&count)[2];
    for (size_t i = 0; i < v.size; i++) {
        model_device device = v.device;
        v.entry[i] ^= 1;
        /* The index's top byte is spared: the key 2^24 further on takes long to reach. */
        CHECK(i == 5 || !model_verifies(&device, v.entry, v.size), "byte %zu can change", i);
        v.entry[i] ^= 1;
    }
}

void test_model(void) {
    RUN(the_model_gives_the_commitments_of_the_vectors_and_accepts_their_entries);
    RUN(the_model_refuses_an_entry_with_a_byte_changed);
}

/* A target with few cases to spend leaves the long walks of the key schedule to the host, but for their last steps. */
static void walk_to(const target *t, scheme_state *state, const vector *v) {
    const uint32_t length = v->device.epoch_length;
    const uint32_t steps = t->cases >= 1000 ? UINT32_MAX : 2;

    run_make_secret(t, state, &v->device);
    if (v->device.identity.scheme != SEALTRAIL_SCHEME_FLRSHA) {
        run_open_epoch(t, state, &v->device.identity, v->index / length);
        run_derive(t, state, &v->device.identity, v->index);
        return;
    }
    for (uint32_t epoch = 0; epoch <= v->index / length; epoch++) {
        run_open_epoch(v->index / length - epoch < steps ? t : &host, state, &v->device.identity, epoch);
    }
    for (uint32_t index = v->index - v->index % length; index <= v->index; index++) {
        run_derive(v->index - index < steps ? t : &host, state, &v->device.identity, index);
    }
}

/* Such a target also signs only one entry of each ESEM device. */
static void signatures_match_the_vectors(const target *t) {
    size_t count;
    for (const vector *v = all_vectors(&count); count; count--, v++) {
        scheme_state state = {0};
        if (v->device.identity.scheme >= SEALTRAIL_SCHEME_ESEM && t->cases < 1000 && v->index != 70001) {
            continue;
        }
        walk_to(t, &state, v);
        run_sign(t, &state, &v->device.identity, v->entry, v->size - 48);
        CHECK(memcmp(state.signature, v->entry + v->size - 48, 48) == 0, "wrong signature at %u", v->index);
    }
}

static void the_self_test_passes(const target *t) {
    CHECK(run_self_test(t), "the self-test fails");
}

static FILE *open_known_answers(const char *path) {
    FILE *file = fopen(path, "r");
    CHECK(file, "cannot read %s", path);
    return file;
}

/* Reads up to the next line "name = hex". Returns false at the end of the file. */
static bool read_field(FILE *file, const char *name, uint8_t bytes[LONGEST], size_t *size) {
    char line[2 * LONGEST + 16];
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, name, strlen(name)) == 0) {
            *size = from_hex(bytes, LONGEST, line + strlen(name));
            return true;
        }
    }
    return false;
}

static void the_permutation_gives_the_published_aead_answers(target *t) {
    FILE *file = open_known_answers("target/libraries/ascon-aead-answers/ascon128.txt");
    uint8_t key[LONGEST], nonce[LONGEST], plain[LONGEST], associated[LONGEST], expected[LONGEST], out[LONGEST];
    size_t size, plain_size, associated_size, read = 0;

    while (read_field(file, "Key =", key, &size) && read_field(file, "Nonce =", nonce, &size) &&
           read_field(file, "PT =", plain, &plain_size) && read_field(file, "AD =", associated, &associated_size) &&
           read_field(file, "CT =", expected, &size)) {
        if (read++ % 23 == 0 || t->cases >= 1000) {
            model_encrypt((permutation){run_permute, t}, out, key, nonce, (byte_string){associated, associated_size},
                          (byte_string){plain, plain_size});
            CHECK_SAME(out, expected, size);
        }
    }
    fclose(file);
    CHECK(read == 33 * 33, "read %zu answers", read);
}

static void the_digest_gives_the_published_hash_answers(const target *t) {
    FILE *file = open_known_answers("target/libraries/ascon-hash-answers/asconhash.txt");
    uint8_t message[LONGEST], expected[LONGEST], out[32];
    size_t size, digest_size, read = 0;

    for (; read_field(file, "Msg =", message, &size) && read_field(file, "MD =", expected, &digest_size); read++) {
        if (!t->sim || size <= 33 || size == 255 || size == 777) {
            run_digest(t, SEALTRAIL_SUITE_ASCON, out, message, size, 0, 0);
            CHECK_SAME(out, expected, 32);
        }
    }
    fclose(file);
    CHECK(read == 1025, "read %zu answers", read);
}

void test_known_answers(target *t) {
    RUN(signatures_match_the_vectors, t);
    RUN(the_self_test_passes, t);
    RUN(the_permutation_gives_the_published_aead_answers, t);
    RUN(the_digest_gives_the_published_hash_answers, t);
}
