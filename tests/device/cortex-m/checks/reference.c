/* The portable C under other names, beside the kernels that replace it. */
#undef SEALTRAIL_EXTERNAL_ASCON_PROVIDER
#undef SEALTRAIL_EXTERNAL_SCALAR_KERNEL
#undef SEALTRAIL_EXTERNAL_AES_KERNEL
#undef SEALTRAIL_EXTERNAL_SHA256_KERNEL
#define st_aes128_ctr portable_aes128_ctr
#define st_sha256_compress portable_sha256_compress
#define st_ascon_permute portable_ascon_permute
#define st_ascon_expand portable_ascon_expand
#define st_ascon_digest portable_ascon_digest
#define st_scalar_add portable_scalar_add
#define st_scalar_mulsub portable_scalar_mulsub

#include "crypto/aes128.c"
#include "crypto/ascon.c"
#include "crypto/ascon_permute.c"
#include "crypto/scalar.c"
#include "crypto/sha256_compress.c"
