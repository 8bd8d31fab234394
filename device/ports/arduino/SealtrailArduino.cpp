#include "SealtrailArduino.h"

namespace {
const uint32_t STABLE_AFTER_MS = 250;
const uint32_t RESEND_AFTER_MS = 3000;
} // namespace

sealtrail_status Sealtrail::begin(Stream &link, uint8_t mode, uint16_t keysSize) {
    link_ = &link;
    return start(mode, keysSize, send, flush);
}

sealtrail_status Sealtrail::start(uint8_t mode, uint16_t keysSize, int (*sendBytes)(void *, const uint8_t *, size_t),
                                  int (*flushBytes)(void *)) {
    if (!keysSize) {
        keysSize = mode == SEALTRAIL_MODE_OUTBOX ? SEALTRAIL_AVR_KEYS_BESIDE_OUTBOX : SEALTRAIL_AVR_EEPROM_SIZE;
    }
    keys_ = sealtrail_avr_eeprom(0, keysSize, SEALTRAIL_AVR_KEY_UNIT);
    outbox_ = sealtrail_avr_eeprom(keysSize, SEALTRAIL_AVR_EEPROM_SIZE - keysSize, SEALTRAIL_AVR_OUTBOX_PAGE);
    port_ = {mode, &keys_, &outbox_, this, sendBytes, flushBytes, now, waitForPower, true};
    return sealtrail_start(&signer_, &port_);
}

sealtrail_status Sealtrail::log(const char *text, uint8_t severity) {
    return logBytes(text, text ? strlen(text) : 0, severity);
}

sealtrail_status Sealtrail::log(const String &text, uint8_t severity) {
    return logBytes(text.c_str(), text.length(), severity);
}

sealtrail_status Sealtrail::logBytes(const void *bytes, uint16_t length, uint8_t severity) {
    return sealtrail_log(&signer_, severity, bytes, length);
}

sealtrail_status Sealtrail::heartbeat() {
    return sealtrail_heartbeat(&signer_);
}

sealtrail_status Sealtrail::dropped(uint32_t count) {
    return sealtrail_dropped(&signer_, count);
}

sealtrail_status Sealtrail::stop() {
    return sealtrail_stop(&signer_);
}

sealtrail_status Sealtrail::close() {
    return sealtrail_close(&signer_);
}

sealtrail_status Sealtrail::poll() {
    const sealtrail_status sent = serveOutbox();
    return sent == SEALTRAIL_IDLE ? prepare() : sent;
}

sealtrail_status Sealtrail::prepare() {
    const sealtrail_status prepared = sealtrail_prepare(&signer_);
    return prepared == SEALTRAIL_ERR_FULL ? sealtrail_status(SEALTRAIL_OK) : prepared;
}

sealtrail_status Sealtrail::serveOutbox() {
#if SEALTRAIL_MODE == 0 || SEALTRAIL_MODE == SEALTRAIL_MODE_OUTBOX
    if (port_.mode == SEALTRAIL_MODE_OUTBOX) {
        while (link_->available() > 0) {
            const uint8_t received = link_->read();
            sealtrail_receive(&signer_, &received, 1);
        }
        if (!sealtrail_unacknowledged(&signer_)) {
            lastResend_ = millis();
        } else if (millis() - lastResend_ >= RESEND_AFTER_MS) {
            sealtrail_resend(&signer_);
            lastResend_ = millis();
        }
        return sealtrail_transmit(&signer_);
    }
#endif
    return SEALTRAIL_IDLE;
}

void Sealtrail::explain(sealtrail_status status) {
    if (link_) {
        char text[SEALTRAIL_EXPLANATION_SIZE];
        link_->println(sealtrail_explain(status, text, sizeof text));
        link_->write(uint8_t(0));
    }
}

int Sealtrail::send(void *self, const uint8_t *bytes, size_t length) {
    return static_cast<Sealtrail *>(self)->link_->write(bytes, length) != length;
}

int Sealtrail::flush(void *self) {
    static_cast<Sealtrail *>(self)->link_->flush();
    return 0;
}

/* millis() wraps after 49 days; the uptime carries on, so long as entries come more often than that. */
bool Sealtrail::now(void *self, uint64_t *milliseconds) {
    uint64_t &uptime = static_cast<Sealtrail *>(self)->uptime_;

    uptime += uint32_t(millis() - uint32_t(uptime));
    *milliseconds = uptime;
    return false;
}

/* A supply that browns out again at once never gets as far as a write. */
void Sealtrail::waitForPower(void *) {
    const uint32_t uptime = millis();

    if (uptime < STABLE_AFTER_MS) {
        delay(STABLE_AFTER_MS - uptime);
    }
}

#if SEALTRAIL_MODE == 0 || SEALTRAIL_MODE == SEALTRAIL_MODE_OUTBOX
sealtrail_status SealtrailRadio::begin(const uint8_t *linkKey, uint32_t resendMs, uint16_t keysSize) {
    radio_ = {};
    radio_.key = linkKey;
    radio_.resend_ms = resendMs;
    return start(SEALTRAIL_MODE_OUTBOX, keysSize, sealtrail_no_stream, nullptr);
}

sealtrail_status SealtrailRadio::nextPacket(uint8_t *packet, size_t mtu, size_t &length) {
    return sealtrail_next_datagram(&signer_, &radio_, millis(), packet, mtu, &length);
}

sealtrail_status SealtrailRadio::takePacket(const uint8_t *packet, size_t length) {
    return sealtrail_take_datagram(&signer_, &radio_, packet, length);
}
#endif
