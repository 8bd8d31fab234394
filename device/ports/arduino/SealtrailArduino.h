/* Sealtrail on an Arduino Mega: keys in the EEPROM, frames on a serial port, uptime from millis(). */
#ifndef SEALTRAIL_ARDUINO_H
#define SEALTRAIL_ARDUINO_H

#include "core/sealtrail_datagram.h"
#include "ports/avr/sealtrail_avr.h"

#include <Arduino.h>

/* Each call returns what its namesake in sealtrail.h does: 0, or a SEALTRAIL_ERR_ code. */
class Sealtrail {
  public:
    Sealtrail() = default;
    /* A copy would sign the same index twice. */
    Sealtrail(const Sealtrail &) = delete;
    Sealtrail &operator=(const Sealtrail &) = delete;

    /* The mode and the keys' size must be those of the EEPROM image; 0 is the size that `sealtrail provision` assumes.
     * The keys start at address 0, and an outbox takes the rest of the EEPROM. */
    sealtrail_status begin(Stream &link, uint8_t mode = SEALTRAIL_MODE_TALLY, uint16_t keysSize = 0);

    sealtrail_status log(const char *text, uint8_t severity = SEALTRAIL_INFO);
    sealtrail_status log(const String &text, uint8_t severity = SEALTRAIL_INFO);
    sealtrail_status logBytes(const void *bytes, uint16_t length, uint8_t severity = SEALTRAIL_INFO);
    sealtrail_status heartbeat();
    sealtrail_status dropped(uint32_t count);
    sealtrail_status stop();
    sealtrail_status close();

    /* For idle time: prepares the next entry. An outbox needs it often, to send frames and take acknowledgements. */
    sealtrail_status poll();

    /* Sends the status's name and what to do about it, as a line of text that cannot harm the frames around it. */
    void explain(sealtrail_status status);

  protected:
    sealtrail_status start(uint8_t mode, uint16_t keysSize, int (*sendBytes)(void *, const uint8_t *, size_t),
                           int (*flushBytes)(void *));
    sealtrail_status prepare();

    sealtrail_signer signer_ = {};

  private:
    static int send(void *self, const uint8_t *bytes, size_t length);
    static int flush(void *self);
    static bool now(void *self, uint64_t *milliseconds);
    static void waitForPower(void *self);
    sealtrail_status serveOutbox();

    Stream *link_ = nullptr;
    uint64_t uptime_ = 0;
    uint32_t lastResend_ = 0;
    sealtrail_medium keys_ = {};
    sealtrail_medium outbox_ = {};
    sealtrail_port port_ = {};
};

/* The same on a radio, or any link of small packets. Provision it with `--storage-mode outbox`. */
class SealtrailRadio : private Sealtrail {
  public:
    /* `linkKey` and `resendMs` are those of sealtrail_datagram_link. The key must stay where it is. */
    sealtrail_status begin(const uint8_t *linkKey, uint32_t resendMs, uint16_t keysSize = 0);

    using Sealtrail::close;
    using Sealtrail::dropped;
    using Sealtrail::heartbeat;
    using Sealtrail::log;
    using Sealtrail::logBytes;
    using Sealtrail::prepare;
    using Sealtrail::stop;

    /* Writes the next packet, of at most `mtu` bytes, and its length. Call it until it returns SEALTRAIL_IDLE. */
    sealtrail_status nextPacket(uint8_t *packet, size_t mtu, size_t &length);

    /* Takes one whole packet from the gateway. */
    sealtrail_status takePacket(const uint8_t *packet, size_t length);

  private:
    sealtrail_datagram_link radio_ = {};
};

#endif
