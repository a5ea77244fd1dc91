# What the tests cannot take from a package registry can change with no commit here.
name: upstream

on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  tests:
    name: ${{ matrix.name }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: nixpkgs and nix-portable
            tests: tests/build
          - name: NCCL, libfabric and the EFA plugin
            tests: tests/heavy
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    # The tests unpack Debian's Nix, and make namespaces and containers. /mnt is the larger disk.
    container:
      image: debian:12
      options: --privileged --volume /mnt/tmp:/tmp --volume /mnt/nix:/nix
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates git python3-dev
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE" && chmod 1777 /tmp
      - run: scripts/test -m internet ${{ matrix.tests }}
