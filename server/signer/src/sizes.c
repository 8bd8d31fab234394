/* The sizes of the C structures, so that Rust can allocate the private ones and check its copies of the others. */
#include "sealtrail_datagram.h"
#include "sealtrail_posix.h"

const size_t st_size_of_signer = sizeof(sealtrail_signer);
const size_t st_size_of_datagram_link = sizeof(sealtrail_datagram_link);
const size_t st_sizes_of_public[4] = {sizeof(sealtrail_medium), sizeof(sealtrail_port), sizeof(sealtrail_factory),
                                      sizeof(sealtrail_posix_key)};
