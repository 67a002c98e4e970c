# shellcheck shell=bash disable=SC2154 # e2e/cluster sets $dir.
# The cluster's processes. Each leads its own process group and is recorded with its start time and
# the boot's id, so a process id that has since been reused is never signalled.

# Prints nothing for a process that has exited.
identity_of() {
  local stat fields
  { stat=$(<"/proc/$1/stat"); } 2>/dev/null || return 0
  read -ra fields <<<"${stat##*) }"
  [[ ${fields[0]-Z} == Z ]] || echo "$1 ${fields[19]} $(</proc/sys/kernel/random/boot_id)"
}

pid_of() {
  local pid _
  read -r pid _ <"$dir/run/$1.pid"
  echo "$pid"
}

is_alive() {
  [[ -s $dir/run/$1.pid ]] || return 1
  local now
  now=$(identity_of "$(pid_of "$1")")
  [[ $now && $now == "$(<"$dir/run/$1.pid")" ]]
}

# start_on_host NAME CMD...
start_on_host() {
  local name=$1
  shift
  [[ $name =~ ^[a-z0-9-]+$ && $# -gt 0 ]] || die "a process needs a name of a-z, 0-9 and '-', and a command"
  stop "$name"
  printf '%s\0' "$@" >"$dir/run/$name.command"
  # The subshell disowns it, which keeps bash from reporting its death.
  (
    cd "$dir" || exit
    setsid "$@" >>"log/$name" 2>&1 </dev/null &
    identity_of $! >"run/$name.pid"
  )
}

# Starts a part of Kubernetes, inside the node's namespaces if there is a node.
start() {
  local name=$1 enter=()
  shift
  if [[ -e $dir/slot ]]; then
    enter=(nsenter --target "$(node_pid)" --net --mount --pid --uts env --chdir "$dir")
  fi
  start_on_host "$name" "${enter[@]}" "$@"
}

signal() {
  if is_alive "$1"; then
    kill -KILL -- "-$(pid_of "$1")" 2>/dev/null || true
  fi
}

group_has_threads() {
  grep -qsE "\) [^ZX] [0-9]+ $(pid_of "$1") " /proc/[0-9]*/task/*/stat
}

# wait_while CHECK NAME
wait_while() {
  local deadline=$((SECONDS + 60))
  while "$@"; do
    ((SECONDS < deadline)) || die "$2 (process $(pid_of "$2")) does not exit"
    sleep 0.05
  done
}

# Ports and file locks are free only when the last thread has gone, which can be well after the leader.
stop() {
  if is_alive "$1"; then
    signal "$1"
    wait_while group_has_threads "$1"
  fi
}

stop_all() {
  local file name names=()
  for file in "$dir"/run/*.pid; do
    name=${file##*/}
    names+=("${name%.pid}")
    signal "${name%.pid}"
  done
  for name in "${names[@]}"; do
    wait_while is_alive "$name"
  done
}

restart() {
  [[ -e $dir/run/$1.command ]] || die "the cluster has no process named $1"
  local command
  mapfile -d '' command <"$dir/run/$1.command"
  start_on_host "$1" "${command[@]}"
  if [[ $1 == apiserver || $1 == etcd ]]; then
    await apiserver api_is_ready
  fi
}

# succeeds_while NAME CMD...: repeats CMD until it succeeds, NAME exits or time runs out.
succeeds_while() {
  local name=$1 deadline=$((SECONDS + 240))
  shift
  until "$@" >"$dir/log/await" 2>&1; do
    is_alive "$name" && ((SECONDS < deadline)) || return 1
    sleep 0.3
  done
}

await() {
  succeeds_while "$@" || give_up "$1"
}

give_up() {
  tail -n 15 "$dir/log/$1" "$dir/log/await" >&2
  die "$1 did not come up"
}
