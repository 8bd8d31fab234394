/* Devices. */
#ifndef STAND_IN_DEVICE_H
#define STAND_IN_DEVICE_H

#include <zephyr/devicetree.h>

struct device {
    const char *name;
};

extern const struct device stand_in_sealtrail_uart;
bool device_is_ready(const struct device *device);

#define DEVICE_DT_GET(node) (&(node))

#endif
