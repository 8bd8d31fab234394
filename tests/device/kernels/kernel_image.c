/* An AVR image that holds the cryptography and does nothing: the tests call its functions from outside. */
#include <string.h>

/* A function whose time does depend on its data, to show that the timing check can fail. */
int early_exit_compare(const void *a, const void *b) {
    return memcmp(a, b, 16);
}

__attribute__((noinline, noreturn)) void idle(void) {
    for (;;) {
    }
}

int main(void) {
    idle();
}
