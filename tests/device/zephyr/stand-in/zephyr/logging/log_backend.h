/* The logger's backends. */
#ifndef STAND_IN_LOGGING_LOG_BACKEND_H
#define STAND_IN_LOGGING_LOG_BACKEND_H

#include <zephyr/logging/log_output.h>

union log_msg_generic {
    struct log_msg log;
};

struct log_backend_control_block {
    uint8_t id;
    _Atomic bool active;
};

struct log_backend {
    const struct log_backend_api *api;
    struct log_backend_control_block *cb;
    const char *name;
    bool autostart;
};

struct log_backend_api {
    void (*process)(const struct log_backend *const backend, union log_msg_generic *message);
    void (*dropped)(const struct log_backend *const backend, uint32_t count);
    void (*panic)(const struct log_backend *const backend);
    void (*init)(const struct log_backend *const backend);
};

#define log_backend_is_active(backend) ((backend)->cb->active)

void stand_in_add_backend(const struct log_backend *backend, const char *symbol);

#define STRUCT_SECTION_ITERABLE(type, symbol)                                                                          \
    struct type symbol;                                                                                                \
    static __attribute__((constructor)) void symbol##_add(void) {                                                      \
        stand_in_add_backend(&symbol, #symbol);                                                                        \
    }                                                                                                                  \
    static const struct type symbol

#endif
