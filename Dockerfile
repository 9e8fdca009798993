# Two images: `--target scanmill` (the default) and `--target lurker`.

FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
# One build each, so that the sidecar gets none of the features that only the operator needs.
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target,sharing=locked \
    cargo build --release --locked --package scanmill \
    && cargo build --release --locked --package lurker \
    && cp target/release/scanmill target/release/lurker /

# The builder's glibc and CA certificates, and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot AS base
# The kubelet can check `runAsNonRoot` only against a number.
USER 65532:65532

FROM base AS lurker
COPY --from=build /lurker /lurker
ENTRYPOINT ["/lurker"]

FROM base AS scanmill
COPY --from=build /scanmill /scanmill
ENTRYPOINT ["/scanmill"]
