/* Frames out through the application. The signer sends in small pieces, which are gathered here into whole frames. */
#include "module.h"

static uint8_t frame[ST_FRAME_SIZE(CONFIG_SEALTRAIL_ENTRY_SIZE)];
static size_t gathered;

bool st_link_open(void) {
    return true;
}

int st_link_send(void *context, const uint8_t *bytes, size_t length) {
    ARG_UNUSED(context);
    for (size_t i = 0; i < length; i++) {
        frame[gathered++] = bytes[i];
        if (bytes[i] == 0 || gathered == sizeof frame) {
            const int error = sealtrail_zephyr_send(frame, gathered);
            gathered = 0;
            if (error) {
                return error;
            }
        }
    }
    return 0;
}

/* Nothing waits here between frames. */
int st_link_flush(void *context) {
    ARG_UNUSED(context);
    return 0;
}

bool st_link_poll(void) {
    return false;
}

/* The application has sealtrail_zephyr_status. */
void st_link_explain(const char *text) {
    ARG_UNUSED(text);
}
