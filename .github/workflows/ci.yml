name: ci

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tests:
    name: ${{ matrix.name }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: lint and tests
            command: .ci/run
          - name: real nixpkgs and nix-portable
            command: scripts/test -m internet tests/build
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # The tests unpack Debian's Nix, and make namespaces and containers.
    container:
      image: debian:12
      options: --privileged --volume /mnt:/tmp
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates git python3-dev
      # A test has the first release write a project.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE" && chmod 1777 /tmp
      - run: ${{ matrix.command }}
