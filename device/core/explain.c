/* Each status's name, and what to do about it. */
#include "sealtrail.h"

#include "crypto/rom.h"

/* In the order of their numbers, each ended by a NUL; the last stands for any other number. */
static const char explanations[] ST_ROM =
    "SEALTRAIL_OK: done\0"
    "SEALTRAIL_IDLE: nothing to send\0"
    "SEALTRAIL_ERR_ARGUMENT: an argument is out of range, or this mode has no such call; see sealtrail.h\0"
    "SEALTRAIL_ERR_FULL: the outbox is full; connect the gateway, and call sealtrail_transmit and sealtrail_receive\0"
    "SEALTRAIL_ERR_TOO_LONG: the entry does not fit an outbox page; shorten it, or enlarge the pages\0"
    "SEALTRAIL_ERR_EXHAUSTED: the key has reached its index limit; provision a new one\0"
    "SEALTRAIL_ERR_CLOSED: the key was closed and its seeds are erased; provision a new one\0"
    "SEALTRAIL_ERR_STOPPED: the signer is not running; call sealtrail_start\0"
    "SEALTRAIL_ERR_STORAGE: storage failed; call sealtrail_start again, and replace the medium if it recurs\0"
    "SEALTRAIL_ERR_LINK: a frame could not be sent; mend the link, then call sealtrail_start or sealtrail_resend\0"
    "SEALTRAIL_ERR_NO_KEY: storage holds no key; provision a new one and write its image, never an old image\0"
    "SEALTRAIL_ERR_DAMAGED: no key slot is whole; provision a new key, and never restore an old copy\0"
    "SEALTRAIL_ERR_VERSION: the key has a storage version unknown to this build; install a newer build\0"
    "SEALTRAIL_ERR_SCHEME: the key is for another scheme; build with SEALTRAIL_SCHEME set to it\0"
    "SEALTRAIL_ERR_SUITE: the key is for another suite; build with SEALTRAIL_SUITE set to it\0"
    "SEALTRAIL_ERR_SHARES: the key has more shares than this build holds; raise SEALTRAIL_MAX_SHARES\0"
    "SEALTRAIL_ERR_MODE: key, port and build disagree on the storage mode; use the mode of the key's image\0"
    "SEALTRAIL_ERR_LAYOUT: a region's size or geometry is not valid, or not that of the key's image; correct the port\0"
    "SEALTRAIL_ERR_SELF_TEST: the cryptography gives wrong answers; check the provider and the compiler\0"
    "SEALTRAIL_ERR_TABLE: the linked ESEM2 table is damaged, or not this key's; link the one provisioned with the key\0"
    "SEALTRAIL_ERR_PROVIDER: the cryptographic library failed; give it entropy, heap and a free key slot\0"
    "unknown status";

static char next_character(const char **from) {
    char character;

    st_rom_copy(&character, (*from)++, 1);
    return character;
}

char *sealtrail_explain(sealtrail_status status, char *text, size_t size) {
    const char *from = explanations;

    for (uint8_t skipped = 0; skipped < status && skipped <= SEALTRAIL_ERR_PROVIDER;) {
        skipped += next_character(&from) == '\0';
    }
    for (size_t i = 0; i < size; i++) {
        text[i] = i + 1 < size ? next_character(&from) : '\0';
        if (!text[i]) {
            break;
        }
    }
    return text;
}
