name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  REPOSITORY_URL: ${{ github.server_url }}/${{ github.repository }}

jobs:
  macos:
    runs-on: macos-latest
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
      - run: |
          rustup update stable
          rustup target add aarch64-apple-darwin x86_64-apple-darwin
          .ci/release aarch64-apple-darwin x86_64-apple-darwin
          target/aarch64-apple-darwin/release/wakelog --version
      - uses: actions/upload-artifact@v4
        with:
          name: macos
          path: target/dist

  release:
    needs: macos
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/download-artifact@v4
        with:
          name: macos
          path: target/dist
      - run: |
          rustup update stable
          rustup target add aarch64-unknown-linux-gnu
          .ci/release x86_64-unknown-linux-gnu aarch64-unknown-linux-gnu
          .ci/packages --from-source
        env:
          DEB_MAINTAINER: ${{ vars.DEB_MAINTAINER }}
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes target/dist/*
        env:
          GH_TOKEN: ${{ github.token }}
