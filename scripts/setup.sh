# Shared by the scripts beside it. Sourcing it enters the repository's top folder.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Installs those of the given Debian packages that are missing.
apt_install() {
  local missing=() package sudo=()
  for package; do
    dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null | grep -qx installed || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  if ! command -v apt-get >/dev/null; then
    echo "error: this needs ${missing[*]}, and there is no apt-get to install that" >&2
    return 1
  fi
  echo "Installing ${missing[*]}..." >&2
  [ "$(id -u)" = 0 ] || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq >&2
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Installs this checkout in .venv, with the given pip extras, and puts it on PATH.
install_nixgen() {
  local stamp=.venv/installed${1:-}
  if [ ! "$stamp" -nt pyproject.toml ]; then
    echo "Installing nixgen in .venv..." >&2
    python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv ca-certificates
    python3 -m venv .venv
    .venv/bin/pip install --quiet --editable ".${1:-}" >&2
    touch "$stamp"
  fi
  PATH=$PWD/.venv/bin:$PATH
  # As pip does for any other install. Python may have been told to write no bytecode itself.
  python -m compileall -qq nixgen
}

# Installs nixgen, the Debian packages that the tests run, and the Nix releases that they try.
install_for_tests() {
  install_nixgen '[dev]'
  apt_install bubblewrap containerd debian-archive-keyring docker-registry fakeroot gcc git \
    iproute2 libc6-dev locales mmdebstrap mount openssh-client openssh-server openssl podman runc \
    skopeo squashfs-tools tzdata zstd
  command -v nix >/dev/null || apt_install nix-bin
  export TEST_NIX_FOLDER=${TEST_NIX_FOLDER:-/var/tmp/nixgen-test-nix}
  printf '%s\n' bookworm trixie sid | xargs -P3 -I{} scripts/unpack-nix {} "$TEST_NIX_FOLDER/{}"
  scripts/unpack-proot "$TEST_NIX_FOLDER/proot"
}
