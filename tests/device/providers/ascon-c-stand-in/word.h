#include <stdint.h>

uint64_t LOADBYTES(const uint8_t *bytes, int count);
void STOREBYTES(uint8_t *bytes, uint64_t word, int count);
