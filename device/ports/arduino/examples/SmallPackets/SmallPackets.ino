// Signs the reading of pin A0 once a minute, and sends it in packets of at most 32 bytes. The EEPROM needs an image
// from `sealtrail provision --storage-mode outbox`. The serial port stands for the radio, with a length before each
// packet.
#include <SealtrailArduino.h>

// The gateway's link key. Make your own with `openssl rand -hex 16`.
const uint8_t linkKey[SEALTRAIL_LINK_KEY_SIZE] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
const uint32_t PERIOD_MS = 60000;

SealtrailRadio trail;
uint32_t lastReading = -PERIOD_MS;

void setup() {
    Serial.begin(115200);
    pinMode(LED_BUILTIN, OUTPUT);
    digitalWrite(LED_BUILTIN, trail.begin(linkKey, 3 * PERIOD_MS) != SEALTRAIL_OK);
}

void loop() {
    uint8_t packet[32];
    size_t length;

    if (millis() - lastReading >= PERIOD_MS) {
        lastReading = millis();
        trail.log(String("A0 = ") + analogRead(A0));
    }
    if (Serial.available()) {
        length = Serial.read();
        trail.takePacket(packet, Serial.readBytes(packet, min(length, sizeof packet)));
    } else if (trail.nextPacket(packet, sizeof packet, length) == SEALTRAIL_OK) {
        Serial.write(length);
        Serial.write(packet, length);
    }
}
