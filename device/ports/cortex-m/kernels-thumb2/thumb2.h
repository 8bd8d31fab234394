/* What the Thumb-2 kernels ask of a core. The Cortex-M4, the M7 and an M33 with the DSP extension have it. The M3 does
 * not, and its long multiplications take a time that depends on the data: it runs the kernels in ../kernels. */
#include "../kernels/thumb.h"

#if !defined(__ARM_FEATURE_DSP) || !defined(__ARM_FEATURE_UNALIGNED) || defined(__ARM_BIG_ENDIAN)
#error "these kernels need a little-endian core with the DSP extension and unaligned access; use cortex-m/kernels"
#endif
