"""A model of energy and battery life, after Ozmen et al., section V. Joules, watts and seconds."""

import math
from dataclasses import dataclass

CLOCK_HZ = 16e6
ACTIVE_WATTS = 0.1
SLEEP_WATTS = 5 * 15e-6
READING_SECONDS = 1e-3
BATTERY_JOULES = 2.2 * 3600 * 5
RADIO_WATTS = 3 * 11.3e-3
RADIO_BITS_A_SECOND = 250e3
EEPROM_SECONDS_A_BYTE = 1.8e-3

# Nouma and Yavuz give ECDSA's 494.91 mJ as 93.75% of one sample of their pulse sensor.
PAPERS_PULSE_SAMPLE_JOULES = 494.91e-3 / 0.9375

ENTRY_OVERHEAD_BYTES = 60
PAYLOAD_BYTES = 32
ENTRIES_AN_EPOCH = 255
EPOCH_RECORD_BYTES = ENTRY_OVERHEAD_BYTES + 5


@dataclass(frozen=True)
class Sensor:
    watts: float
    period_seconds: float


PULSE = Sensor(5 * 4e-3, 10)
PRESSURE = Sensor(3.3 * 5e-6, 600)


@dataclass(frozen=True)
class Cost:
    """What one signed sample adds to an unsigned one."""

    cycles: float
    radio_bytes: float = 0
    eeprom_bytes: float = 0

    @property
    def signing_joules(self) -> float:
        return ACTIVE_WATTS * self.cycles / CLOCK_HZ

    @property
    def radio_joules(self) -> float:
        return (ACTIVE_WATTS + RADIO_WATTS) * 8 * self.radio_bytes / RADIO_BITS_A_SECOND

    @property
    def storage_joules(self) -> float:
        return ACTIVE_WATTS * EEPROM_SECONDS_A_BYTE * self.eeprom_bytes

    @property
    def joules(self) -> float:
        return self.signing_joules + self.radio_joules + self.storage_joules


def eeprom_bytes_an_entry(secret_bytes: int, mode: str) -> float:
    """Bytes written or erased, by the layouts of docs/device-storage.md."""
    body = 109 + secret_bytes + 4
    trailer = {"pipe": 8, "tally": math.ceil(ENTRIES_AN_EPOCH / 8), "outbox": 0}[mode]
    slot = 16 * math.ceil((body + 4 + trailer) / 16)
    roll_over = (body + 1 + slot) / ENTRIES_AN_EPOCH
    record = 3 + 4 + 2 + ENTRY_OVERHEAD_BYTES + PAYLOAD_BYTES
    return roll_over + {"pipe": 0, "tally": 1, "outbox": record + 512 / (512 // record)}[mode]


def sealtrail_cost(cycles: float, secret_bytes: int, mode: str) -> Cost:
    radio_bytes = ENTRY_OVERHEAD_BYTES + EPOCH_RECORD_BYTES / ENTRIES_AN_EPOCH
    return Cost(cycles, radio_bytes, eeprom_bytes_an_entry(secret_bytes, mode))


def battery_days(sensor: Sensor, joules_a_sample: float) -> float:
    """The sensor is always on. The processor sleeps but for each reading and its signature."""
    period = sensor.period_seconds
    joules = (sensor.watts + SLEEP_WATTS) * period + ACTIVE_WATTS * READING_SECONDS + joules_a_sample
    return BATTERY_JOULES / joules * period / 86_400
