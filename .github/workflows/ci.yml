name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile default
      - name: Let bwrap make user namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: sudo --preserve-env env "PATH=$PATH" bash .ci/run

  action:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - id: trial
        uses: ./
        with:
          args: reference
          sarif: sandtrial.sarif
      - env:
          VERDICT: ${{ steps.trial.outputs.verdict }}
        run: test "$VERDICT" = held

  macos:
    runs-on: macos-15
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo run --locked -- selftest
      - run: cargo run --locked -- check reference
      - run: cargo test --locked --package sandtrial-core --package sandtrial-hosts
