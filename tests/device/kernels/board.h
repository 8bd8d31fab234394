/* The benchmark's firmware on a simulated ATmega2560, with a key in its EEPROM and a verifier on its UART. */
#ifndef KERNELS_BOARD_H
#define KERNELS_BOARD_H

#include "model.h"
#include "simulator.h"

enum { PAYLOAD_SIZE = 32 };

typedef struct {
    simulator *sim;
    model_device model;
    uint8_t line[1024]; /* What the UART has sent during the current call. */
    size_t line_length;
    uint8_t payload[PAYLOAD_SIZE]; /* The last one logged. */
    unsigned verified;             /* Entries so far; they must come at indexes 0, 1, 2 and so on. */
    unsigned peak_stack;
} board;

/* Provisions three shares with seeded random keys. */
board *board_open(const char *path, uint8_t scheme, uint8_t suite, uint32_t epoch_length);
void board_close(board *b);

/* ESEM2's table, in the AVR's flash. */
uint8_t *board_table(const board *b);

/* A start that may fail. */
sealtrail_status board_try_start(board *b);

/* Each makes one call of sealtrail.h, which must succeed, verifies every frame that it sent, and returns its cycles. */
uint64_t board_start(board *b);
uint64_t board_log(board *b);
uint64_t board_call(board *b, const char *function_of_the_signer_alone);

#endif
