/* The root that the gateway's certificate must lead to, and the device's own certificate and key. A product keeps the
 * key out of its firmware, and gives each device its own. */
#include <zephyr/init.h>
#include <zephyr/net/tls_credentials.h>

static const uint8_t root[] = {
#include "ca.inc"
};
static const uint8_t certificate[] = {
#include "device.inc"
};
static const uint8_t key[] = {
#include "device-key.inc"
};

static int add_credentials(void) {
    const sec_tag_t tag = CONFIG_SEALTRAIL_TLS_SEC_TAG;

    return tls_credential_add(tag, TLS_CREDENTIAL_CA_CERTIFICATE, root, sizeof root) ||
           tls_credential_add(tag, TLS_CREDENTIAL_SERVER_CERTIFICATE, certificate, sizeof certificate) ||
           tls_credential_add(tag, TLS_CREDENTIAL_PRIVATE_KEY, key, sizeof key);
}

SYS_INIT(add_credentials, APPLICATION, 1);
