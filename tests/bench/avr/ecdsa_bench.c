/* Usage: ecdsa-bench IMAGE.elf RESULTS.json
 * Times ECDSA on a simulated ATmega2560, and has OpenSSL verify each signature. */
#define OPENSSL_API_COMPAT 10101

#include "simulator.h"

#include <jansson.h>
#include <openssl/ec.h>
#include <openssl/obj_mac.h>

enum { SIGNATURES = 3 };

static bool verifies(const uint8_t signature[64], const uint8_t private_key[32], const uint8_t hash[32]) {
    EC_KEY *key = EC_KEY_new_by_curve_name(NID_X9_62_prime256v1);
    EC_POINT *point = EC_POINT_new(EC_KEY_get0_group(key));
    BIGNUM *scalar = BN_bin2bn(private_key, 32, NULL);
    ECDSA_SIG *pair = ECDSA_SIG_new();

    const bool good = EC_POINT_mul(EC_KEY_get0_group(key), point, scalar, NULL, NULL, NULL) &&
                      EC_KEY_set_public_key(key, point) &&
                      ECDSA_SIG_set0(pair, BN_bin2bn(signature, 32, NULL), BN_bin2bn(signature + 32, 32, NULL)) &&
                      ECDSA_do_verify(hash, 32, pair, key) == 1;
    ECDSA_SIG_free(pair);
    BN_free(scalar);
    EC_POINT_free(point);
    EC_KEY_free(key);
    return good;
}

static call_report sign_once(simulator *sim) {
    uint8_t key[32], hash[32], random[256], signature[64];

    random_bytes(key, sizeof key);
    random_bytes(hash, sizeof hash);
    random_bytes(random, sizeof random);
    const uint16_t out = sim_put(sim, NULL, sizeof signature);
    const call_report report = sim_call(sim, "sign", out, sim_put(sim, key, sizeof key),
                                        sim_put(sim, hash, sizeof hash), sim_put(sim, random, sizeof random));
    sim_get(sim, signature, out, sizeof signature);
    CHECK(report.result == 1 && verifies(signature, key, hash), "the signature does not verify");
    hash[0] ^= 1;
    CHECK(!verifies(signature, key, hash), "the signature verifies for another hash");
    return report;
}

int main(int argc, char **argv) {
    CHECK(argc == 3, "usage: %s IMAGE.elf RESULTS.json", argv[0]);
    simulator *sim = sim_open(argv[1], "atmega2560");
    uint64_t cycles = 0;
    unsigned stack = 0;

    random_restart();
    for (unsigned i = 0; i < SIGNATURES; i++) {
        const call_report report = sign_once(sim);
        cycles += report.cycles;
        stack = report.stack > stack ? report.stack : stack;
    }
    json_t *results = json_pack("{s:I, s:I, s:I}", "ecdsa_cycles", (json_int_t)(cycles / SIGNATURES),
                                "ecdsa_flash_bytes", (json_int_t)sim->image.flashsize, "ecdsa_ram_bytes",
                                (json_int_t)(stack + sim->image.datasize + sim->image.bsssize));
    CHECK(json_dump_file(results, argv[2], JSON_INDENT(2)) == 0, "cannot write %s", argv[2]);
    json_dumpf(results, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(results);
    sim_close(sim);
    return 0;
}
