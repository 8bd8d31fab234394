/* The provider of the ascon suite for Thumb-2. Build with SEALTRAIL_EXTERNAL_ASCON_PROVIDER.
 * The modes are those of Thumb-1. With ORN, these rounds need no word complemented. */
#define HELD(half) (half)
#include "../kernels/ascon_modes.c"
