/* When a link that costs energy or money sends its outbox again. */
#ifndef SEALTRAIL_RESEND_H
#define SEALTRAIL_RESEND_H

#include "outbox.h"
#include "sealtrail_datagram.h"

enum { ST_MOST_DOUBLINGS = 6 };

/* Call it when everything has been sent. The wait is that of the oldest entry, so that newer ones do not put it off. */
static inline bool st_resend_is_due(const sealtrail_signer *signer, st_resend_timer *timer, uint32_t period,
                                    uint32_t now) {
    if (st_outbox_is_empty(signer) || timer->oldest != signer->tail) {
        *timer = (st_resend_timer){signer->tail, now, 0, true};
    } else if (!timer->is_running) {
        timer->since = now;
        timer->is_running = true;
    } else if ((now - timer->since) >> timer->doublings >= period) {
        timer->doublings += timer->doublings < ST_MOST_DOUBLINGS;
        timer->is_running = false;
        return true;
    }
    return false;
}

#endif
