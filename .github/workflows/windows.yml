# Builds with MSVC, and records on real Windows. A hosted runner's account is elevated.
name: Windows

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { architecture: x86_64, runner: windows-latest }
          - { architecture: aarch64, runner: windows-11-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    defaults:
      run:
        shell: pwsh
    env:
      CARGO_BUILD_TARGET: ${{ matrix.architecture }}-pc-windows-msvc
      # The PDB then names every function.
      CARGO_PROFILE_RELEASE_DEBUG: line-tables-only
      # So that no redistributable is needed.
      RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - name: Install Rust
        run: |
          rustup toolchain install 1.95 --profile minimal --target $env:CARGO_BUILD_TARGET --no-self-update
          rustup override set 1.95

      - name: Build
        id: build
        run: cargo build --locked --release -p tracewell
      - name: Make the zip and the wheel
        run: python packaging/windows.py dist target/$env:CARGO_BUILD_TARGET/release/tracewell.exe
      - uses: actions/upload-artifact@v4
        with:
          name: zip-${{ matrix.architecture }}
          path: dist/*

      # Each of these runs even if another fails, so that one run tells all that it can.
      - name: Self-test, from the zip
        run: |
          Expand-Archive (Get-Item dist/*.zip) unpacked
          & (Get-Item unpacked/*/tracewell.exe) doctor --self-test --report self-test.zip
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        with:
          name: self-test-${{ matrix.architecture }}
          path: self-test.zip
      - name: Tests
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        run: cargo test --locked --workspace --no-fail-fast
      - name: Tests that need elevation
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        run: "cargo test --locked --workspace --no-fail-fast '--' --ignored --test-threads 1 windows::"

  publish:
    if: startsWith(github.ref, 'refs/tags/')
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: zip-*
          merge-multiple: true
      - run: |
          gh release view "$GITHUB_REF_NAME" || gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes
          gh release upload "$GITHUB_REF_NAME" ./*.zip ./*.whl --clobber
