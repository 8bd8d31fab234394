#include <stdint.h>

typedef struct {
    uint64_t x[5];
} ascon_state_t;

#ifdef ASCON_INLINE_PERM
void P(ascon_state_t *state, int rounds);
#else
void P12(ascon_state_t *state);
#endif
