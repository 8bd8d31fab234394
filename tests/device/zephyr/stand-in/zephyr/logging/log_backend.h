/* The logger's one backend. */
#ifndef STAND_IN_LOGGING_LOG_BACKEND_H
#define STAND_IN_LOGGING_LOG_BACKEND_H

#include <zephyr/logging/log_output.h>

union log_msg_generic {
    struct log_msg log;
};

struct log_backend {
    const struct log_backend_api *api;
};

struct log_backend_api {
    void (*process)(const struct log_backend *const backend, union log_msg_generic *message);
    void (*dropped)(const struct log_backend *const backend, uint32_t count);
    void (*panic)(const struct log_backend *const backend);
    void (*init)(const struct log_backend *const backend);
};

#define LOG_BACKEND_DEFINE(name, functions, autostart) const struct log_backend stand_in_backend = {&functions}

#endif
