/* Sealtrail on Zephyr. Log messages are signed with no call at all; these are for the rest.
 *
 * Any thread may call them, given CONFIG_SEALTRAIL_STACK_SIZE of stack. Those that return int give 0 or:
 *
 *   -EPERM     called in an interrupt, or after a fatal error
 *   -EDEADLK   called from within the signer, such as from sealtrail_zephyr_send
 *   -EAGAIN    the timeout ran out, or the APPLICATION init level has not been reached
 *   -EIO       the signer has halted, and sealtrail_zephyr_status says why */
#ifndef SEALTRAIL_ZEPHYR_H
#define SEALTRAIL_ZEPHYR_H

#include "../../core/sealtrail.h"

#include <zephyr/kernel.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Signs an event in the calling thread, past the logger's buffer and filters, so it is never dropped unseen. On 0 it is
 * in the outbox or has left by the link. It waits up to `timeout` for the signer, and for room in the outbox. Half of
 * that may go to messages that were logged before it, which it overtakes only if the logger cannot hand them over.
 * Also -EINVAL for a severity above SEALTRAIL_DEBUG, and -EMSGSIZE for more than an entry, an outbox page or the
 * transport holds. */
int sealtrail_zephyr_audit(uint8_t severity, const void *payload, size_t length, k_timeout_t timeout);

/* Stops cleanly, before a power-down; sys_reboot and sys_poweroff do so themselves. It first lets the logger hand over
 * what it holds, and signs as lost what is left after half the timeout. Nothing more is signed until the next boot. */
int sealtrail_zephyr_stop(k_timeout_t timeout);

/* Ends the device's life: waits for the logger as a stop does, signs a close entry and erases the seeds. It cannot be
 * undone. */
int sealtrail_zephyr_close(k_timeout_t timeout);

/* SEALTRAIL_OK while the signer runs. sealtrail_explain puts any other status in words. Fit for an interrupt. */
sealtrail_status sealtrail_zephyr_status(void);

/* From now on, entries carry Unix time and not uptime. Fit for an interrupt. */
void sealtrail_zephyr_set_time(uint64_t unix_milliseconds);

/* With CONFIG_SEALTRAIL_TRANSPORT_CALLBACK, the application defines this. It gets one frame, with its closing zero; a
 * frame with more than CONFIG_SEALTRAIL_ENTRY_SIZE of payload comes in pieces. It returns 0 once a reset can no longer
 * lose the bytes, or with an outbox once it has taken them. After LOG_PANIC it may run with interrupts locked. */
int sealtrail_zephyr_send(const uint8_t *bytes, size_t length);

/* With an outbox and the callback, takes bytes from the gateway; with a radio, one whole datagram. Fit for an
 * interrupt, and for sealtrail_zephyr_send. */
void sealtrail_zephyr_receive(const uint8_t *bytes, size_t length);

/* With CONFIG_SEALTRAIL_TRANSPORT_RADIO, one thread calls this, and sends what it gets. It waits for the next datagram,
 * of at most `mtu` bytes, and gives its length, or 0 at the timeout. `mtu` may differ from call to call. Also -EINVAL
 * for one below 11. */
int sealtrail_zephyr_next_datagram(uint8_t *datagram, size_t mtu, k_timeout_t timeout);

/* With a radio or UDP: the key under which the gateway tags acknowledgements. It must stay where it is. */
void sealtrail_zephyr_set_link_key(const uint8_t key[16]);

/* With MQTT: the login for the next connection. Call it before the network is up. The strings must stay where they are,
 * and either may be NULL. */
void sealtrail_zephyr_set_mqtt_login(const char *user, const char *password);

#ifdef __cplusplus
}
#endif

#endif
