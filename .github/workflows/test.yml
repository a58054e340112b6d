name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    # Ubuntu's Chromium is a snap, so the checks run in Debian. They mount and make namespaces, which needs privileges.
    runs-on: ubuntu-latest
    container:
      image: rust:1.95-bookworm
      options: --privileged --init
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
      - run: |
          git config --global --add safe.directory "$PWD"
          rustup component add clippy rustfmt
          .ci/run

  macos:
    runs-on: macos-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - run: rustup update stable
      # Without CI set, a test that needs a part of Linux skips itself.
      - run: env -u CI cargo test --locked
      - name: Install the launchd agent, and have it store an append
        run: |
          wakelog=$PWD/target/debug/wakelog
          mkdir -p ~/.claude/projects/shop
          launchctl disable "gui/$UID/local.wakelog"
          "$wakelog" service install
          echo '{"type":"user","uuid":"u","message":{"content":"appended"}}' >>~/.claude/projects/shop/one.jsonl
          for _ in $(seq 60); do
            "$wakelog" search --no-sync appended && break
            sleep 1
          done
          "$wakelog" search --no-sync appended
          "$wakelog" service uninstall
