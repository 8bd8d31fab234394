# The backend and its database on one host. NEVER RUN: it is only linted. The ComCs belong on other hosts.
#
# Beside this file, put `config/`, laid out as /etc/sealtrail and readable by user 10440, and `.env` with the three
# passwords, in letters and digits because they go into URLs. Then:
#
#   docker compose run --rm migrate migrate --admin-token admin   # once a backend has run, it needs --seal-key
#   docker compose up --detach
name: sealtrail

x-sealtrail: &sealtrail
  image: ${SEALTRAIL_IMAGE:-sealtrail}
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  ulimits: { core: 0 }

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    shm_size: 256mb
    networks: [database]
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
      OWNER_PASSWORD: ${OWNER_PASSWORD:?}
      BACKEND_PASSWORD: ${BACKEND_PASSWORD:?}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ../database.sql:/docker-entrypoint-initdb.d/database.sql:ro
    healthcheck:
      # Over TCP, because the server that runs database.sql listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 5s
      retries: 30

  migrate:
    <<: *sealtrail
    command: [migrate, --backend-role, sealtrail_backend]
    networks: [database]
    environment:
      DATABASE_URL: postgresql://sealtrail_owner:${OWNER_PASSWORD}@postgres/sealtrail
    depends_on:
      postgres: { condition: service_healthy }

  backend:
    <<: *sealtrail
    command: [serve, --config, /etc/sealtrail/backend.toml]
    restart: unless-stopped
    stop_grace_period: 20s
    networks: [database, default]
    ports: ["8440:8440"]
    environment:
      SEALTRAIL_DATABASE_URL: postgresql://sealtrail_backend:${BACKEND_PASSWORD}@postgres/sealtrail
      TMPDIR: /var/lib/sealtrail
    volumes:
      - ./config:/etc/sealtrail:ro
      - exports:/var/lib/sealtrail
    healthcheck:
      # The certificate does not name loopback, and the request carries no token.
      test: [CMD, curl, --fail, --silent, --insecure, "https://127.0.0.1:8440/api/v1/health/ready"]
      interval: 10s
    depends_on:
      migrate: { condition: service_completed_successfully }

networks:
  database: { internal: true }

volumes:
  postgres:
  exports:
