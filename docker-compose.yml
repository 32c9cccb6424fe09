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

volumes:
  database:
  secret:
  server:
