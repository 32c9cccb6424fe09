FROM rust:1-bookworm AS build
WORKDIR /earmark
COPY . .
RUN cargo build --release --locked && strip target/release/earmark

FROM debian:bookworm-slim
RUN useradd --system --uid 10001 earmark && install -d -o earmark -m 700 /var/lib/earmark
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /earmark/target/release/earmark /usr/local/bin/
USER 10001
ENV EARMARK_DATA_DIR=/var/lib/earmark
EXPOSE 7400
ENTRYPOINT ["earmark"]
CMD ["serve"]
