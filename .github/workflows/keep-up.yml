name: Keep up

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  newest-hosts:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Let bwrap make user namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: sudo --preserve-env env "PATH=$PATH" bash .ci/run tools
      - name: Try the newest release of every host
        shell: bash
        run: |
          sudo --preserve-env env "PATH=$PATH" CI=true scripts/keep-up "$RUNNER_TEMP/keep-up" |
            sed 's/^/    /' | tee -a "$GITHUB_STEP_SUMMARY"
      - name: Save the moved pins and keys as a patch
        if: ${{ !cancelled() }}
        run: git diff | sudo tee "$RUNNER_TEMP/keep-up/pins.patch"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: keep-up
          path: ${{ runner.temp }}/keep-up
