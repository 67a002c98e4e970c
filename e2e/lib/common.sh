# shellcheck shell=bash
# What every script here uses: the project's tools, messages and checks.

root=$(realpath "${BASH_SOURCE[0]%/*}/../..")
PATH=$root/.tools/bin:$PATH:/usr/sbin:/sbin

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
    has "$tool" || die "$tool is missing; 'make tools' installs it"
  done
}

is_root() {
  ((EUID == 0))
}

# Points $dir, kubectl, helm and flux at the cluster in a folder, which must be up.
use_cluster() {
  dir=$(realpath -m "$1")
  [[ -e $dir/ready ]] || die "no cluster is up in $dir"
  export KUBECONFIG=$dir/kubeconfig
  # These would send Helm elsewhere.
  unset "${!HELM_KUBE@}" HELM_DRIVER HELM_NAMESPACE
}

has_node() {
  [[ $(<"$dir/mode") == node ]]
}

# Prints a port below the ephemeral range that no socket uses at this moment.
free_port() {
  local port
  while port=$((20000 + RANDOM % 10000)); do
    grep -qs ":$(printf %04X "$port") " /proc/net/tcp /proc/net/tcp6 || break
  done
  echo "$port"
}

# await_http URL NAME: waits for an answer from the process that the cluster spawned as NAME.
await_http() {
  local deadline=$((SECONDS + 90))
  until curl --silent --fail --noproxy '*' --max-time 5 --output /dev/null "$1"; do
    if ((SECONDS > deadline)); then
      tail -n 15 "$dir/log/$2" >&2
      die "$2 does not answer at $1"
    fi
    sleep 0.2
  done
}

# Of a YAML stream, keeps the documents whose kind matches a pattern.
yaml_documents() {
  awk -v kinds="^kind: ($1)\$" '
    function flush() { if (keep) printf "%s", text; text = ""; keep = 0 }
    /^---$/ { flush() }
    $0 ~ kinds { keep = 1 }
    { text = text $0 "\n" }
    END { flush() }'
}
