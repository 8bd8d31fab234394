# One replica of one share, on its custodian's SGX host. NEVER RUN: it is only linted.
#
#   export COMPOSE_FILE=comc.compose.yaml SGX_GROUP=$(stat --format %g /dev/sgx_enclave)
#   export SGX_PRV_GROUP=$(stat --format %g /dev/sgx_provision)
#   docker compose run --rm comc comc init --dir comc --name 1a --share 1 --provisioner KEY --custodian KEY
#   docker compose run --rm -T comc comc admit --dir comc --custodian-key /dev/stdin CALLER < custodian.key
#   docker compose up --detach
name: sealtrail-comc

services:
  comc:
    image: ${SEALTRAIL_IMAGE:-sealtrail}
    pull_policy: never
    command: [comc, serve, --dir, comc, --listen, "0.0.0.0:7400"]
    init: true
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ulimits: { core: 0 }
    # The second of each is for quotes.
    devices: ["/dev/sgx_enclave:/dev/sgx_enclave", "/dev/sgx_provision:/dev/sgx_provision"]
    group_add: ["${SGX_GROUP:?}", "${SGX_PRV_GROUP:?}"]
    ports: ["7400:7400"]
    volumes:
      - state:/var/lib/sealtrail

volumes:
  state:
