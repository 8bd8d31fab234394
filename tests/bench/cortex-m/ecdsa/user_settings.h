/* wolfSSL at its fastest on each core: unrolled assembly and a table in flash. It looks for this file's name. */
#include "ecdsa.h"

#define WOLFCRYPT_ONLY
#define SINGLE_THREADED
#define NO_FILESYSTEM
#define WOLFSSL_NO_SOCK
#define NO_RSA
#define NO_DH
#define NO_DSA
#define NO_ASN
#define WC_NO_HASHDRBG
#define CUSTOM_RAND_GENERATE_BLOCK cheap_bytes
#define HAVE_ECC
#define ECC_USER_CURVES
#define ECC_TIMING_RESISTANT
#define WOLFSSL_PUBLIC_MP
#define WOLFSSL_SP_MATH
#define WOLFSSL_HAVE_SP_ECC
#define WOLFSSL_SP_ASM
#ifdef __thumb2__
#define WOLFSSL_SP_ARM_CORTEX_M_ASM
#else
#define WOLFSSL_SP_ARM_THUMB_ASM
#endif
#define WOLFSSL_SP_LARGE_CODE
#define WOLFSSL_SP_NO_MALLOC
#define WC_NO_CACHE_RESISTANT /* The core has no cache. */
#define SP_WORD_SIZE 32
