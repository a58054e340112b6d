name: Latest agents

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  live:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
      # The agents run in a network namespace, which Ubuntu keeps from ordinary users.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: |
          rustup update stable
          .ci/live --latest
