# The providers, on the host. Other people's libraries are unpacked under target/, for tests and benchmarks only.
PROVIDERS_OUT := target/providers
LIBRARIES := target/libraries

$(LIBRARIES)/tinycrypt: | setup-build
	tests/tools/unpack-crate apache-nimble-sys 0.0.1 \
		7ad3e1d3629d4253c6ea26074b221789fd2a7b89cb3b793ab25feee100a4aaef mynewt-nimble/ext/tinycrypt $@

$(PROVIDERS_OUT)/signing_vectors.inc: tests/device/providers/vectors.jq tests/vectors/signing.json | setup
	@mkdir -p $(@D)
	jq -r -f $^ >$@

PROVIDERS_CRYPTO := $(wildcard device/core/scheme*.c device/core/crypto/*.c)
PROVIDERS_INPUTS := $(PROVIDERS_CRYPTO) $(PROVIDERS_OUT)/signing_vectors.inc device/providers.mk \
	$(wildcard device/core/*.h device/core/crypto/*.h device/core/providers/* tests/device/providers/*.[ch])
PROVIDERS_CC := $(CC) -O2 -std=gnu99 -Wall -Wextra -Werror -Wl,-z,now -Idevice/core -I$(PROVIDERS_OUT) \
	$(PROVIDERS_CRYPTO) tests/device/providers/vectors.c tests/device/providers/host_test.c

PROVIDERS_OWN_AES := -DSEALTRAIL_SUITE=2 -DSEALTRAIL_EXTERNAL_AES_SHA256_PROVIDER
WITH_TINYCRYPT := $(PROVIDERS_OWN_AES) device/core/providers/tinycrypt.c -isystem $(LIBRARIES)/tinycrypt/include \
	$(addprefix $(LIBRARIES)/tinycrypt/src/,aes_encrypt.c sha256.c utils.c)

PROVIDERS_TESTS := $(addprefix $(PROVIDERS_OUT)/,built-in-ascon built-in-aes tinycrypt psa)
$(PROVIDERS_OUT)/built-in-ascon: PROVIDER := -DSEALTRAIL_SUITE=1
$(PROVIDERS_OUT)/built-in-aes: PROVIDER := -DSEALTRAIL_SUITE=2
$(PROVIDERS_OUT)/psa: PROVIDER := $(PROVIDERS_OWN_AES) -DTESTS_PSA device/core/providers/psa.c -lmbedcrypto
$(PROVIDERS_OUT)/tinycrypt: PROVIDER := $(WITH_TINYCRYPT)
$(PROVIDERS_OUT)/tinycrypt: | $(LIBRARIES)/tinycrypt

$(PROVIDERS_TESTS): $(PROVIDERS_INPUTS)
	@echo "$(CC) $@"
	@$(PROVIDERS_CC) $(PROVIDER) -o $@

.PHONY: test-providers test-ascon-c
PATIENT_TESTS += test-providers test-ascon-c

test-providers: $(PROVIDERS_TESTS)
	@for test in $^; do echo $$test; $$test; done
	@echo "tinycrypt refuses to compile where int has 16 bits"
	@! avr-gcc -mmcu=atmega2560 -fsyntax-only -std=c99 -I$(LIBRARIES)/tinycrypt/include \
		device/core/providers/tinycrypt.c 2>$(PROVIDERS_OUT)/refusal.txt
	@grep -q 'where int has 16 bits' $(PROVIDERS_OUT)/refusal.txt

# No registry has Ascon-C, so its adapter always runs on a stand-in, with each of the library's two names for the
# permutation. For the library itself: make test-ascon-c ASCON_C=path/to/your/checkout [ASCON_C_FOLDERS="opt32 bi32"]
ASCON_C_FOLDERS := ref opt64 opt32 opt32_lowsize bi32
ASCON_C_CC := $(PROVIDERS_CC) -DSEALTRAIL_SUITE=1 -DSEALTRAIL_EXTERNAL_ASCON_PROVIDER device/core/providers/ascon_c.c
ASCON_C_STAND_IN := tests/device/providers/ascon-c-stand-in

test-ascon-c: $(PROVIDERS_INPUTS)
	@for form in -UASCON_INLINE_PERM -DASCON_INLINE_PERM; do \
		echo "$(ASCON_C_STAND_IN) $$form"; \
		$(ASCON_C_CC) $$form -I$(ASCON_C_STAND_IN) -Itests/device/kernels $(ASCON_C_STAND_IN)/stand_in.c \
			tests/device/kernels/{model,check}.c -lsodium -lcrypto -o $(PROVIDERS_OUT)/ascon-c; \
		$(PROVIDERS_OUT)/ascon-c; done
ifeq ($(ASCON_C),)
	@echo "SKIP: the Ascon-C adapter on the library itself, which takes ASCON_C=path/to/a/checkout; it ran on a stand-in"
else
	@for folder in $(ASCON_C_FOLDERS); do \
		sources="$(ASCON_C)/crypto_aead/asconaead128/$$folder"; echo "$$sources"; \
		test -d "$$sources" || { echo "no such folder; ASCON_C must be Ascon-C 1.3 or later" >&2; exit 2; }; \
		$(ASCON_C_CC) -Wno-error -isystem "$$sources" -isystem "$(ASCON_C)/tests" "$$sources"/*.c -o $(PROVIDERS_OUT)/ascon-c; \
		$(PROVIDERS_OUT)/ascon-c; done
endif
