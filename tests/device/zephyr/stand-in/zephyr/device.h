/* Devices, and the devicetree of one board. */
#ifndef STAND_IN_DEVICE_H
#define STAND_IN_DEVICE_H

#include <zephyr/kernel.h>

struct device {
    const char *name;
};

extern const struct device stand_in_sealtrail_uart;
bool device_is_ready(const struct device *device);

#define STAND_IN_HAS_sealtrail_uart 1
#define DT_HAS_CHOSEN(name) IS_ENABLED(STAND_IN_HAS_##name)
#define DT_CHOSEN(name) stand_in_##name
#define DEVICE_DT_GET(node) (&(node))

#endif
