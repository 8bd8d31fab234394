/* A provider whose library fails must not return: a wrong next key would replace the right one for good. */
#ifndef SEALTRAIL_PROVIDERS_REQUIRE_H
#define SEALTRAIL_PROVIDERS_REQUIRE_H

#include <stdbool.h>
#include <stdlib.h>

#ifdef ST_PROVIDER_HALTS_SIGNER
/* The one exception, for a build with a single signer: this halts it, after which no answer is stored or sent. */
void st_provider_failed(void);

static inline void st_require(bool succeeded) {
    if (!succeeded) {
        st_provider_failed();
    }
}
#else
/* A build may name another way to stop, such as a reset. It comes before any write, so it costs what a power cut does.
 */
#ifndef SEALTRAIL_PROVIDER_FAILED
#define SEALTRAIL_PROVIDER_FAILED() abort()
#endif

static inline void st_require(bool succeeded) {
    while (!succeeded) {
        SEALTRAIL_PROVIDER_FAILED();
    }
}
#endif

#endif
