/* What the public calls in other files need from the state machine. */
#ifndef SEALTRAIL_SIGNER_H
#define SEALTRAIL_SIGNER_H

#include "common.h"

/* Whether the signer was started and has not halted. */
bool st_is_running(sealtrail_signer *signer);

/* Releases what was waiting for room in the outbox: the slot's record, a restart record, a count of dropped entries. */
sealtrail_status st_catch_up(sealtrail_signer *signer);

/* Signs whatever is due before the caller's next entry, which then takes `signer->index` or is refused. */
sealtrail_status st_clear_the_way(sealtrail_signer *signer);

/* Signs an entry with these flags, after any count of dropped entries. A refusal is not counted. */
sealtrail_status st_add_record(sealtrail_signer *signer, uint8_t flags, const uint8_t *payload, uint16_t length);

/* Adds to the count that the next dropped record will give. */
void st_count_dropped(sealtrail_signer *signer, uint32_t count);

/* Ends every public call. If the signer has halted, wipes its keys and gives the reason in place of `status`. */
sealtrail_status st_finish(sealtrail_signer *signer, sealtrail_status status);

#endif
