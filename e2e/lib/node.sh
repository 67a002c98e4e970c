# shellcheck shell=bash disable=SC2154 # e2e/cluster sets $dir and $self.
# A node that runs real pods. It has its own network, mount and PID namespaces and its own cgroup,
# so several run side by side and ending one process ends every pod. It has no DNS and no route out.

BUSYBOX=localhost/busybox:dev

check_node_requirements() {
  is_root || die "a node needs root"
  need buildah busybox conntrack containerd ctr ip iptables kube-proxy kube-scheduler kubelet nsenter runc unshare
}

use_slot() {
  local net=10.$((220 + $1))
  link=pinnace$1 range=$net.0.0/16 host=$net.0.1 node=$net.0.2
  pods=$net.16.0/20 gateway=$net.16.1 services=$net.128.0/17 api_service=$net.128.1
}

# The first process of the namespaces is the only child of `unshare`.
node_pid() {
  pgrep --parent "$(pid_of init)"
}

in_node() {
  nsenter --target "$(node_pid)" --net --mount --pid "$@"
}

be_node_init() {
  local path key
  mount --make-rprivate /
  for path in /run /var/log /var/lib/kubelet /var/lib/cni; do
    mkdir -p $path
    mount -t tmpfs tmpfs $path
  done
  mount --make-rshared /
  # The kubelet rewrites these machine-wide settings; give it copies.
  for key in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops \
    kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
    cat /proc/sys/$key >"/run/${key//\//.}"
    mount --bind "/run/${key//\//.}" /proc/sys/$key
  done
  echo node >/proc/sys/kernel/hostname
  echo 1 >/proc/sys/net/ipv4/ip_forward
  ip link set lo up
  touch "$dir/run/isolated"
  # While it waits, bash reaps the orphans that come to it.
  sleep infinity &
  wait
}

# The link's name is the lock on a slot, and the kernel frees it if the node dies.
claim_slot() {
  local slot slots=({0..15})
  [[ -z $1 ]] || slots=("$1")
  for slot in "${slots[@]}"; do
    use_slot "$slot"
    if ip link add "$link" type veth peer name uplink netns "$(node_pid)" 2>"$dir/log/link"; then
      echo "$slot" >"$dir/slot"
      return
    fi
  done
  die "cannot take slot ${1:-0 to 15}, which another cluster may hold: $(<"$dir/log/link")"
}

connect_node() {
  # Should the node die, its traffic must not leave by the default route.
  ip route replace unreachable "$range" metric 4096
  ip address add "$host/30" dev "$link"
  ip link set "$link" up
  ip route add "$range" via "$node"
  in_node ip address add "$node/30" dev uplink
  in_node ip link set uplink up
  in_node ip route add "$services" dev uplink
  echo "$host" >"$dir/host"
}

# Kubelets that share a cgroup root kill each other's pods as orphans.
cgroup_name() {
  echo "pinnace-$(sha256sum <<<"$dir" | head -c 12)"
}

cgroup_mounts() {
  findmnt --noheadings --list --types cgroup,cgroup2 --output TARGET
}

make_cgroup() {
  local name mount file
  name=$(cgroup_name)
  for mount in $(cgroup_mounts); do
    mkdir -p "$mount/$name"
    # A version 1 cpuset starts with no processors and no memory.
    for file in cpuset.cpus cpuset.mems; do
      [[ ! -e $mount/$file ]] || cat "$mount/$file" >"$mount/$name/$file"
    done
  done
  if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
    sed -E 's/[a-z_]+/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
  fi
}

make_busybox_image() {
  local work applet files=$dir/busybox
  mkdir -p "$files/bin"
  install -d -m 1777 "$files/tmp"
  install "$(command -v busybox)" "$files/bin/busybox"
  for applet in $(busybox --list); do
    [[ $applet == busybox ]] || ln -s busybox "$files/bin/$applet"
  done
  chmod -R a+rX "$files"
  local buildah=(buildah --root "$dir/buildah" --runroot "$dir/buildah" --storage-driver vfs)
  work=$("${buildah[@]}" from scratch)
  "${buildah[@]}" copy --quiet "$work" "$files" / >/dev/null
  "${buildah[@]}" config --cmd '["sleep", "2147483647"]' --env PATH=/bin "$work"
  "${buildah[@]}" commit --quiet --rm "$work" "docker-archive:$dir/busybox.tar:$BUSYBOX" >/dev/null
}

write_node_configuration() {
  # restrict_oom_score_adj and oomScoreAdj let this run without CAP_SYS_RESOURCE.
  cat >"$dir/containerd.toml" <<TOML
version = 2
root = "$dir/containerd"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$BUSYBOX"
restrict_oom_score_adj = true
disable_apparmor = true
cni = { bin_dir = "/usr/lib/cni", conf_dir = "$dir/cni" }
TOML
  mkdir "$dir/cni"
  cat >"$dir/cni/pods.conflist" <<JSON
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{
  "type": "bridge", "bridge": "cni0", "isGateway": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "ranges": [[{"subnet": "$pods", "gateway": "$gateway"}]],
           "routes": [{"dst": "0.0.0.0/0"}]}}]}
JSON
  cat >"$dir/kubelet.yaml" <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupRoot: /$(cgroup_name)
failSwapOn: false
oomScoreAdj: 0
maxPods: 250
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: 1Mi, imagefs.available: 1Mi}
resolvConf: ""
# Nothing answers here, so look-ups fail at once. With no address, every pod gets a warning event.
clusterDNS: [$gateway]
authentication: {x509: {clientCAFile: "$dir/pki/ca.crt"}, anonymous: {enabled: false}}
YAML
}

load_images() {
  [[ -e $dir/slot ]] || die "$dir has no node to load images into"
  local archive
  for archive; do
    in_node ctr --namespace k8s.io images import - <"$archive" >/dev/null
  done
}

start_node_cluster() {
  start_on_host init unshare --net --mount --pid --uts --fork --kill-child --mount-proc "$self" init "$dir"
  await init test -e "$dir/run/isolated"
  claim_slot "$1"
  connect_node
  make_cgroup
  make_certificates "$node" "$api_service"
  write_node_configuration

  start_etcd
  start containerd containerd --config containerd.toml
  make_busybox_image
  await containerd load_images "$dir/busybox.tar"
  start_apiserver "$node" 6443 "$services" --kubelet-preferred-address-types InternalIP \
    --kubelet-client-certificate pki/admin.crt --kubelet-client-key pki/admin.key || give_up apiserver
  start_controllers
  start scheduler kube-scheduler --kubeconfig kubeconfig --leader-elect=false --secure-port 0
  start kubelet kubelet --config kubelet.yaml --kubeconfig kubeconfig --node-ip "$node"
  start proxy kube-proxy --kubeconfig kubeconfig --cluster-cidr "$pods" \
    --conntrack-max-per-core 0 --oom-score-adj 0
  await_controllers
  await kubelet kubectl wait node/node --for condition=Ready --timeout 10s
}

# Once the node is dead its slot may be another cluster's, and the link with it.
disconnect_node() {
  use_slot "$(<"$dir/slot")"
  if is_alive init; then
    ip link delete "$link" || true
  fi
}

release_node() {
  local name mount deadline=$((SECONDS + 60))
  [[ -e /sys/class/net/$link ]] || ip route delete unreachable "$range" metric 4096 2>/dev/null || true
  name=$(cgroup_name)
  for mount in $(cgroup_mounts); do
    # A cgroup is busy until the kernel has ended the last of its pods.
    while [[ -d $mount/$name ]] && ! find "$mount/$name" -depth -type d -delete 2>/dev/null; do
      ((SECONDS < deadline)) || die "the cgroup $mount/$name still has processes"
      sleep 0.1
    done
  done
}
