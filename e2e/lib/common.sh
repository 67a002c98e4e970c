# shellcheck shell=bash
# Messages and checks that every script here uses.

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

step() {
  echo "==> $*"
}

has() {
  command -v "$1" >/dev/null
}

need() {
  local tool
  for tool; do
    has "$tool" || die "$tool is not on PATH; 'make tools' installs it, and '. e2e/env' finds it"
  done
}

is_root() {
  ((EUID == 0))
}
