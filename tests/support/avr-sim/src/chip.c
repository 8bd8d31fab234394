/* One powered-up ATmega2560 in simavr, with what simavr leaves out: the EEPROM's write time, its erase-only and
 * write-only modes, and the time that a byte spends on the wire. */
#include <simavr/avr_eeprom.h>
#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>
#include <simavr/sim_elf.h>

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { EECR = 0x3f, EEDR = 0x40, EEARL = 0x41, EEARH = 0x42, UCSR0A = 0xc0, UCSR0B = 0xc1, UBRR0L = 0xc4 };
enum { EEPE = 0x02, EEMPE = 0x04, EEPM = 0x30, ERASE_ONLY = 0x10, WRITE_ONLY = 0x20, U2X0 = 0x02, RXEN0 = 0x10 };
enum { EEPROM_SIZE = 4096, RAM_START = 0x200, RAM_SIZE = 8192, FREQUENCY = 16000000 };

/* 1.8 ms and 3.4 ms, from the datasheet. A poll of a busy EEPROM stands for many, or waits would fill the run time. */
enum { SPLIT_WRITE_CYCLES = 28800, ATOMIC_WRITE_CYCLES = 54400, POLL_CYCLES = 400 };

/* What outlives a power cut. The same structure is in lib.rs. */
typedef struct {
    uint8_t bytes[EEPROM_SIZE];
    uint32_t erases[EEPROM_SIZE];
} eeprom;

typedef struct {
    avr_t *avr;
    eeprom *eeprom;
    uint8_t *simavr_eeprom;
    bool write_enabled;
    /* The write in progress, and the byte as it was before. */
    avr_cycle_count_t busy_until;
    uint16_t address;
    uint8_t before;
    /* The byte that the UART took last, and when its stop bit ends. */
    int sent;
    avr_cycle_count_t sent_at;
} chip;

static void on_eeprom_control(avr_t *avr, avr_io_addr_t address, uint8_t value, void *context) {
    chip *self = context;
    const uint8_t mode = value & EEPM;

    (void)address;
    if (self->write_enabled && (value & EEPE)) {
        self->address = (uint16_t)(avr->data[EEARH] << 8 | avr->data[EEARL]) % EEPROM_SIZE;
        self->before = self->eeprom->bytes[self->address];
        uint8_t after = mode == WRITE_ONLY ? self->before : 0xff;
        after &= mode == ERASE_ONLY ? 0xff : avr->data[EEDR];
        self->simavr_eeprom[self->address] = self->eeprom->bytes[self->address] = after;
        self->eeprom->erases[self->address] += mode != WRITE_ONLY;
        self->busy_until = avr->cycle + (mode ? SPLIT_WRITE_CYCLES : ATOMIC_WRITE_CYCLES);
    }
    self->write_enabled = (value & (EEMPE | EEPE)) == EEMPE;
}

static uint8_t on_eeprom_poll(avr_t *avr, avr_io_addr_t address, void *context) {
    const chip *self = context;

    if (avr->cycle >= self->busy_until) {
        return avr->data[address] & (uint8_t)~EEPE;
    }
    avr->cycle += POLL_CYCLES;
    return avr->data[address] | EEPE;
}

/* Ten bits at the rate that the firmware has set. */
static avr_cycle_count_t byte_cycles(const avr_t *avr) {
    const unsigned divisor = (unsigned)(avr->data[UBRR0L + 1] << 8 | avr->data[UBRR0L]) + 1;

    return 10ull * divisor * (avr->data[UCSR0A] & U2X0 ? 8 : 16);
}

static void on_uart_output(avr_irq_t *irq, uint32_t value, void *context) {
    chip *self = context;
    const avr_cycle_count_t now = self->avr->cycle;

    (void)irq;
    self->sent = (uint8_t)value;
    self->sent_at = (self->sent_at > now ? self->sent_at : now) + byte_cycles(self->avr);
}

static void never_sleep(avr_t *avr, avr_cycle_count_t cycles) {
    (void)avr;
    (void)cycles;
}

static void say_nothing(avr_t *avr, const int level, const char *format, va_list arguments) {
    (void)avr;
    (void)level;
    (void)format;
    (void)arguments;
}

static void attach(chip *self) {
    avr_t *avr = self->avr;
    avr_eeprom_desc_t contents = {.ee = NULL, .offset = 0, .size = EEPROM_SIZE};
    uint32_t uart_flags = 0;

    avr_ioctl(avr, AVR_IOCTL_EEPROM_GET, &contents);
    self->simavr_eeprom = contents.ee;
    memcpy(self->simavr_eeprom, self->eeprom->bytes, EEPROM_SIZE);
    avr_register_io_write(avr, EECR, on_eeprom_control, self);
    avr_register_io_read(avr, EECR, on_eeprom_poll, self);
    avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &uart_flags);
    avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_OUTPUT), on_uart_output, self);
    avr->sleep = never_sleep;
}

/* The ELF's flash image, which the caller frees with free(). NULL if it cannot be read. */
uint8_t *chip_read_elf(const char *path, uint32_t *size) {
    elf_firmware_t firmware;

    memset(&firmware, 0, sizeof firmware);
    avr_global_logger_set(say_nothing);
    if (elf_read_firmware(path, &firmware)) {
        return NULL;
    }
    *size = firmware.flashsize;
    return firmware.flash;
}

chip *chip_power_on(uint8_t *flash, uint32_t size, eeprom *contents) {
    chip *self = calloc(1, sizeof *self);

    if (!self || !(self->avr = avr_make_mcu_by_name("atmega2560")) || avr_init(self->avr)) {
        abort();
    }
    self->avr->frequency = FREQUENCY;
    self->avr->vcc = self->avr->avcc = self->avr->aref = 5000;
    avr_loadcode(self->avr, flash, size, 0);
    self->eeprom = contents;
    attach(self);
    return self;
}

/* A write in progress is torn: of the bits that it changes, those in `undone` keep their old value. */
bool chip_power_off(chip *self, uint8_t undone) {
    const bool writing = self->avr->cycle < self->busy_until;

    if (writing) {
        uint8_t *byte = &self->eeprom->bytes[self->address];
        *byte = (*byte & (uint8_t)~undone) | (self->before & undone);
    }
    avr_terminate(self->avr);
    free(self->avr);
    free(self);
    return writing;
}

/* Runs until `cycle`, or until the UART takes a byte. Returns that byte, with the cycle at which it will have left,
 * or -1; -2 if the firmware has stopped for good, and -3 if it has crashed. */
int chip_run(chip *self, uint64_t cycle, uint64_t *sent_at) {
    self->sent = -1;
    while (self->avr->cycle < cycle && self->sent < 0) {
        const int state = avr_run(self->avr);
        if (state == cpu_Done || state == cpu_Crashed) {
            return state == cpu_Done ? -2 : -3;
        }
    }
    *sent_at = self->sent_at;
    return self->sent;
}

/* Returns the cycles until the next byte may follow. */
uint64_t chip_receive(chip *self, uint8_t byte) {
    if (self->avr->data[UCSR0B] & RXEN0) {
        avr_raise_irq(avr_io_getirq(self->avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_INPUT), byte);
    }
    /* simavr takes eleven bits' time to deliver a byte. */
    return byte_cycles(self->avr) * 12 / 10;
}

uint64_t chip_cycle(const chip *self) {
    return self->avr->cycle;
}

void chip_read_ram(const chip *self, uint8_t ram[RAM_SIZE]) {
    memcpy(ram, self->avr->data + RAM_START, RAM_SIZE);
}
