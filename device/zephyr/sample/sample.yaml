sample:
  name: Sealtrail signed logging
  description: Signs every log message with a forward-secure key
common:
  tags:
    - logging
    - sealtrail
tests:
  # Twister has no key to flash, so the one run that it makes checks the halt. run.sh makes a run that signs.
  sample.sealtrail.no_key:
    platform_allow:
      - native_sim
      - native_sim/native/64
    harness: console
    harness_config:
      type: one_line
      regex:
        - "SEALTRAIL_ERR_NO_KEY"
  sample.sealtrail.tally:
    build_only: true
    platform_allow:
      - qemu_cortex_m0
      - nrf52840dk/nrf52840
  sample.sealtrail.outbox:
    build_only: true
    platform_allow:
      - qemu_cortex_m0
      - native_sim
      - nrf52840dk/nrf52840
    extra_configs:
      - CONFIG_SEALTRAIL_MODE_OUTBOX=y
  sample.sealtrail.network:
    build_only: true
    platform_allow:
      - native_sim
      - native_sim/native/64
    extra_args: EXTRA_CONF_FILE=network.conf
  sample.sealtrail.psa:
    build_only: true
    platform_allow:
      - nrf52840dk/nrf52840
    extra_configs:
      - CONFIG_MBEDTLS=y
      - CONFIG_MBEDTLS_PSA_CRYPTO_C=y
      - CONFIG_MBEDTLS_ENABLE_HEAP=y
      - CONFIG_MBEDTLS_HEAP_SIZE=2048
      - CONFIG_ENTROPY_GENERATOR=y
      - CONFIG_MAIN_STACK_SIZE=4096
      - CONFIG_SEALTRAIL_SUITE_AES_SHA256=y
      - CONFIG_SEALTRAIL_PROVIDER_PSA=y
