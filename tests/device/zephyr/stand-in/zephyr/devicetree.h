/* The devicetree of one board. */
#ifndef STAND_IN_DEVICETREE_H
#define STAND_IN_DEVICETREE_H

#include <zephyr/kernel.h>

#define STAND_IN_HAS_sealtrail_uart 1
#define DT_HAS_CHOSEN(name) IS_ENABLED(STAND_IN_HAS_##name)
#define DT_CHOSEN(name) stand_in_##name

#endif
