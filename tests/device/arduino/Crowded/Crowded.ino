// A sketch whose own 72 KB of constants fill all the flash that `lpm` reaches.
#include <SealtrailArduino.h>

const uint8_t first[24000] PROGMEM = {1};
const uint8_t second[24000] PROGMEM = {2};
const uint8_t third[24000] PROGMEM = {3};

Sealtrail trail;

void setup() {
    Serial.begin(115200);
    const int sum = pgm_read_byte_far(pgm_get_far_address(first)) + pgm_read_byte_far(pgm_get_far_address(second)) +
                    pgm_read_byte_far(pgm_get_far_address(third));
    trail.begin(Serial);
    trail.explain(trail.log(String("sum = ") + sum));
}

void loop() {
}
