services:
  # Draws the database's password on the first start.
  password:
    image: debian:bookworm-slim
    command:
      - sh
      - -ec
      - test -s /secret/password || { head -c 32 /dev/urandom | base64 >/secret/new; mv /secret/new /secret/password; }
    network_mode: none
    volumes:
      - secret:/secret

  postgres:
    image: postgres:18
    restart: unless-stopped
    shm_size: 256m
    environment:
      POSTGRES_USER: earmark
      POSTGRES_PASSWORD_FILE: /secret/password
      PGDATA: /var/lib/postgresql/18/docker
    # For the logins that `earmark login` makes.
    ports:
      - 127.0.0.1:7432:5432
    volumes:
      - database:/var/lib/postgresql
      - secret:/secret:ro
    depends_on:
      password:
        condition: service_completed_successfully
    healthcheck:
      # Over TCP, since the image first runs a server on the socket alone to set itself up.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=earmark]
      interval: 2s
      retries: 60

  server:
    build: .
    image: earmark
    restart: unless-stopped
    environment:
      EARMARK_LISTEN: 0.0.0.0:7400
      EARMARK_NO_WORKER: "true"
      EARMARK_TRUSTED_NETWORK: "true"
      EARMARK_DATABASE_URL: postgres://earmark@postgres/earmark
      EARMARK_DATABASE_PASSWORD_FILE: /secret/password
    ports:
      - 127.0.0.1:7400:7400
    volumes:
      - server:/var/lib/earmark
      - secret:/secret:ro
    depends_on:
      postgres:
        condition: service_healthy
    healthcheck:
      test: [CMD, earmark, status]
      interval: 2s
      retries: 60

  # Makes each worker's token on the first start.
  tokens:
    image: earmark
    pull_policy: never
    user: root
    entrypoint:
      - sh
      - -ec
      - |
        umask 077
        export EARMARK_URL=http://server:7400 EARMARK_TOKEN=$$(cat /var/lib/earmark/admin-token)
        for node in worker-1 worker-2; do
          test -s /tokens/$$node || earmark token create $$node --role node >/tokens/$$node
        done
    volumes:
      - server:/var/lib/earmark:ro
      - tokens:/tokens
    depends_on:
      server:
        condition: service_healthy

  worker-1: &worker
    image: earmark
    pull_policy: never
    hostname: worker-1
    restart: unless-stopped
    init: true
    # So that it can run each command under another account than its own.
    user: root
    environment:
      EARMARK_URL: http://server:7400
    # Both are on one machine, so each offers a fixed part of it.
    entrypoint: [sh, -ec, 'EARMARK_TOKEN=$$(cat /tokens/$$(hostname)) exec earmark worker --cpu 1 --memory 1Gi']
    volumes:
      - tokens:/tokens:ro
    depends_on:
      tokens:
        condition: service_completed_successfully

  worker-2:
    <<: *worker
    hostname: worker-2

volumes:
  database:
  secret:
  server:
  tokens:
