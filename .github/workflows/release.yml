name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  archive:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: scripts/release-archive
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: python3 -m pip install wheel && scripts/release-packages dist/*.tar.gz
      - name: Try the archive
        run: |
          tar -xzf dist/*.tar.gz -C "$RUNNER_TEMP" --strip-components 1
          cd "$RUNNER_TEMP"
          test "$(bin/sandtrial --version)" = "sandtrial ${GITHUB_REF_NAME#v}"
          bin/sandtrial selftest
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist/

  draft:
    needs: archive
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --generate-notes
