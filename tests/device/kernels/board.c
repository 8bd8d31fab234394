#include "board.h"

#include "../../../device/ports/avr/sealtrail_avr.h"

#include <avr_eeprom.h>
#include <zlib.h>

enum { UCSR0A = 0xc0, UDR0 = 0xc6, READY_AND_SENT = 0x60 };

static int image_read(void *image, size_t offset, uint8_t *bytes, size_t length) {
    memcpy(bytes, (uint8_t *)image + offset, length);
    return 0;
}

static int image_program(void *image, size_t offset, const uint8_t *bytes, size_t length) {
    memcpy((uint8_t *)image + offset, bytes, length);
    return 0;
}

static int image_erase(void *image, size_t offset, size_t length) {
    memset((uint8_t *)image + offset, 0xff, length);
    return 0;
}

static void provision(board *b) {
    uint8_t image[SEALTRAIL_AVR_EEPROM_SIZE];
    const sealtrail_medium medium = {.context = image,
                                     .read = image_read,
                                     .program = image_program,
                                     .erase = image_erase,
                                     .size = sizeof image,
                                     .erase_size = SEALTRAIL_AVR_KEY_UNIT,
                                     .write_size = 1,
                                     .erase_value = 0xff,
                                     .bit_programmable = true};
    const bool is_fixed = b->model.identity.scheme != SEALTRAIL_SCHEME_FLRSHA;
    const sealtrail_factory factory = {.identity = b->model.identity,
                                       .mode = SEALTRAIL_MODE_TALLY,
                                       .epoch_length = b->model.epoch_length,
                                       .index_limit = UINT32_C(1) << 28,
                                       .seeds = (const uint8_t *)b->model.seeds,
                                       .fixed_key = is_fixed ? b->model.fixed_key : NULL};
    avr_eeprom_desc_t eeprom = {.ee = image, .size = sizeof image};

    CHECK(sealtrail_format(&medium, &factory) == SEALTRAIL_OK, "cannot format the EEPROM");
    avr_ioctl(b->sim->avr, AVR_IOCTL_EEPROM_SET, &eeprom);
}

uint8_t *board_table(const board *b) {
    return b->sim->avr->flash + sim_symbol(b->sim, "blank_table");
}

static void fill_table(const board *b) {
    for (unsigned i = 0; i < 3 * 128; i++) {
        model_table_entry(&b->model, board_table(b) + 32 * i, (uint8_t)(i / 128), i % 128);
    }
}

/* A UART that is never busy: the driver runs as it is, and its waits end at the first poll. */
static uint8_t read_status(avr_t *avr, avr_io_addr_t address, void *unused) {
    (void)avr, (void)address, (void)unused;
    return READY_AND_SENT;
}

static void write_data(avr_t *avr, avr_io_addr_t address, uint8_t byte, void *context) {
    board *b = context;
    (void)avr, (void)address;
    CHECK(b->line_length < sizeof b->line, "one call sent too much");
    b->line[b->line_length++] = byte;
}

board *board_open(const char *path, uint8_t scheme, uint8_t suite, uint32_t epoch_length) {
    board *b = calloc(1, sizeof *b);
    CHECK(b, "out of memory");
    b->sim = sim_open(path, "atmega2560");
    b->model.identity = (sealtrail_identity){{0}, scheme, suite, 3};
    b->model.epoch_length = epoch_length;
    random_bytes(b->model.identity.device_id, 16);
    random_bytes((uint8_t *)b->model.seeds, sizeof b->model.seeds);
    if (scheme != SEALTRAIL_SCHEME_FLRSHA) {
        random_bytes(b->model.fixed_key, 32);
        b->model.fixed_key[31] &= 0x0f;
    }
    provision(b);
    if (scheme == SEALTRAIL_SCHEME_ESEM2) {
        fill_table(b);
    }

    avr_t *avr = b->sim->avr;
    avr->io[AVR_DATA_TO_IO(UCSR0A)].r.c = read_status;
    avr->io[AVR_DATA_TO_IO(UDR0)].w.c = write_data;
    avr->io[AVR_DATA_TO_IO(UDR0)].w.param = b;
    return b;
}

void board_close(board *b) {
    sim_close(b->sim);
    free(b);
}

static size_t undo_cobs(uint8_t *out, const uint8_t *encoded, size_t size) {
    size_t length = 0;
    for (size_t at = 0; at < size;) {
        const size_t code = encoded[at];
        CHECK(at + code <= size, "a torn frame");
        memcpy(out + length, encoded + at + 1, code - 1);
        length += code - 1;
        at += code;
        if (code < 255 && at < size) {
            out[length++] = 0;
        }
    }
    return length;
}

static void verify_frame(board *b, const uint8_t *encoded, size_t encoded_size) {
    uint8_t frame[sizeof b->line];
    const size_t size = undo_cobs(frame, encoded, encoded_size);
    const uint8_t *entry = frame + 16;

    /* Data followed by its own CRC-32 always gives this one. */
    CHECK(size >= 16 + 60 + 4 && crc32(0, frame, (uInt)size) == 0x2144df1c, "a damaged frame");
    CHECK_SAME(frame, b->model.identity.device_id, 16);
    CHECK(model_verifies(&b->model, entry, size - 20), "entry %u does not verify", b->verified);
    CHECK(b->model.index == ++b->verified, "an index was skipped");
    if (entry[1] >> 4 == 0) {
        CHECK(size == 16 + 60 + 4 + PAYLOAD_SIZE, "a payload of the wrong length");
        CHECK_SAME(entry + 12, b->payload, PAYLOAD_SIZE);
    }
}

static uint64_t settle(board *b, call_report report) {
    CHECK((report.result & 0xff) == SEALTRAIL_OK, "the signer returned status %u", report.result & 0xffu);
    for (size_t start = 0; start < b->line_length;) {
        const uint8_t *end = memchr(b->line + start, 0, b->line_length - start);
        CHECK(end, "a frame has no end");
        const size_t size = (size_t)(end - b->line) - start;
        if (size) {
            verify_frame(b, b->line + start, size);
        }
        start += size + 1;
    }
    b->line_length = 0;
    b->peak_stack = report.stack > b->peak_stack ? report.stack : b->peak_stack;
    return report.cycles;
}

static uint16_t variable(const board *b, const char *name) {
    return (uint16_t)sim_symbol(b->sim, name);
}

sealtrail_status board_try_start(board *b) {
    return (sealtrail_status)sim_call(b->sim, "sealtrail_start", variable(b, "signer"), variable(b, "port")).result;
}

uint64_t board_start(board *b) {
    board_try_start(b);
    return settle(b, b->sim->last);
}

uint64_t board_log(board *b) {
    random_bytes(b->payload, PAYLOAD_SIZE);
    const uint16_t payload = sim_put(b->sim, b->payload, PAYLOAD_SIZE);
    return settle(b, sim_call(b->sim, "sealtrail_log", variable(b, "signer"), SEALTRAIL_INFO, payload, PAYLOAD_SIZE));
}

uint64_t board_call(board *b, const char *function_of_the_signer_alone) {
    return settle(b, sim_call(b->sim, function_of_the_signer_alone, variable(b, "signer")));
}
