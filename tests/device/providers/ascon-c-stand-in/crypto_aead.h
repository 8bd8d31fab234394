int crypto_aead_encrypt(unsigned char *out, unsigned long long *out_size, const unsigned char *plain,
                        unsigned long long plain_size, const unsigned char *associated,
                        unsigned long long associated_size, const unsigned char *secret_nonce,
                        const unsigned char *nonce, const unsigned char *key);
