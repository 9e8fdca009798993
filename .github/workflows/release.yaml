name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  linux:
    runs-on: ubuntu-24.04
    permissions: {contents: read, packages: write}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - name: Check that the tag, the crates and the chart have one version
        run: |
          grep -qx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
          grep -qx "version: ${GITHUB_REF_NAME#v}" deploy/chart/Chart.yaml
          grep -qx "appVersion: ${GITHUB_REF_NAME#v}" deploy/chart/Chart.yaml
      - name: Install the tools
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
          python3 -m venv "$RUNNER_TEMP/tools"
          "$RUNNER_TEMP/tools/bin/pip" install cargo-zigbuild==0.24.1 ziglang==0.17.1
          GOBIN="$RUNNER_TEMP/tools/bin" go install github.com/google/go-containerregistry/cmd/crane@v0.21.6
          echo "$RUNNER_TEMP/tools/bin" >> "$GITHUB_PATH"
          echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}" >> "$GITHUB_ENV"
      - name: Pack the command line and the chart
        run: |
          perl -pi -e "s|localhost/scanmill|$IMAGE|" deploy/chart/values.yaml deploy/scanmill.yaml
          cargo xtask package --linux amd64
          cargo xtask package --linux arm64
          helm package deploy/chart --destination target
      - name: Publish the images and the chart
        env:
          TOKEN: ${{ github.token }}
        run: |
          crane auth login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          cargo xtask images "$IMAGE"
          helm push target/scanmill-*.tgz "oci://${IMAGE%/*}/charts"
          for image in "$IMAGE" "$IMAGE-lurker"; do
            crane digest --full-ref "$image:${GITHUB_REF_NAME#v}"
          done > target/scanmill-images.txt
      - uses: actions/upload-artifact@v4
        with: {name: linux, path: target/scanmill-*}

  macos:
    strategy:
      matrix:
        runner: [macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    permissions: {contents: read}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
          image=ghcr.io/$(tr '[:upper:]' '[:lower:]' <<< "$GITHUB_REPOSITORY")
          perl -pi -e "s|localhost/scanmill|$image|" deploy/chart/values.yaml deploy/scanmill.yaml
          cargo xtask package
      - uses: actions/upload-artifact@v4
        with: {name: "${{ matrix.runner }}", path: target/scanmill-*}

  release:
    needs: [linux, macos]
    runs-on: ubuntu-24.04
    permissions: {contents: write}
    steps:
      - uses: actions/download-artifact@v5
        with: {merge-multiple: true}
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum scanmill-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" scanmill-* SHA256SUMS --repo "$GITHUB_REPOSITORY" \
            --verify-tag --notes "CHANGELOG.md has the changes and the upgrade steps."
