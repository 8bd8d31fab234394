#include "ecdsa.h"

#include <mbedtls/ecdsa.h>

static mbedtls_ecp_group group;
static mbedtls_mpi key, r, s;

static int fill(void *context, unsigned char *bytes, size_t length) {
    (void)context;
    return cheap_bytes(bytes, length);
}

int ecdsa_load(const uint8_t private_key[32]) {
    mbedtls_ecp_group_init(&group);
    mbedtls_mpi_init(&key);
    mbedtls_mpi_init(&r);
    mbedtls_mpi_init(&s);
    return mbedtls_ecp_group_load(&group, MBEDTLS_ECP_DP_SECP256R1) || mbedtls_mpi_read_binary(&key, private_key, 32);
}

int ecdsa_sign(uint8_t signature[64], const uint8_t hash[32]) {
    return mbedtls_ecdsa_sign(&group, &r, &s, &key, hash, 32, fill, NULL) ||
           mbedtls_mpi_write_binary(&r, signature, 32) || mbedtls_mpi_write_binary(&s, signature + 32, 32);
}
