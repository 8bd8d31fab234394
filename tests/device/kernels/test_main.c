/* Usage, from the repository's root: test DIRECTORY_OF_IMAGES */
#include "tests.h"

#include <sodium.h>

static const char *image_directory;

const char *image_path(const char *name) {
    static char path[4096];
    snprintf(path, sizeof path, "%s/%s.elf", image_directory, name);
    return path;
}

/* Every call runs under interrupts, so a kernel that kept anything below its stack pointer would compute wrongly. */
static target test_avr(const char *image, const char *mcu, unsigned cases) {
    target t = {sim_open(image_path(image), mcu), cases};
    t.sim->interrupted = true;
    printf("%s on the %s\n", image, mcu);
    test_known_answers(&t);
    test_properties(&t);
    test_timing(&t);
    return t;
}

int main(int argc, char **argv) {
    CHECK(argc == 2 && sodium_init() >= 0, "usage: %s DIRECTORY_OF_IMAGES", argv[0]);
    image_directory = argv[1];

    puts("portable C on the host");
    test_model();
    test_known_answers(&host);
    test_properties(&host);

    const target assembly = test_avr("kernels", "atmega2560", 1000);
    const target unwiped = {sim_open(image_path("kernels-unwiped"), "atmega2560"), 0};
    test_that_faults_are_caught(&assembly);

    sim_close(test_avr("kernels-uno", "atmega328p", 100).sim);
    const target portable = test_avr("kernels-portable", "atmega2560", 40);

    puts("what the scheme leaves behind on the atmega2560");
    test_residue(&assembly, &portable, &unwiped);

    puts("the whole signer on the atmega2560");
    test_signer();
    return 0;
}
