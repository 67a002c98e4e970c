# shellcheck shell=bash disable=SC2154 # e2e/cluster sets $dir.
# etcd, kube-apiserver and kube-controller-manager, with their certificates.

# A socket in the cluster's folder needs no port, and other users cannot reach it.
ETCD=unix://etcd:0

# certificate NAME SUBJECT [OPENSSL FLAGS...]
certificate() {
  openssl req -config /dev/null -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365 \
    -keyout "$dir/pki/$1.key" -out "$dir/pki/$1.crt" -subj "$2" "${@:3}" 2>"$dir/log/openssl" ||
    die "openssl failed: $(<"$dir/log/openssl")"
}

# make_certificates ADDRESS...
make_certificates() {
  local signed=(-CA "$dir/pki/ca.crt" -CAkey "$dir/pki/ca.key") addresses
  printf -v addresses 'IP:%s,' "$@"
  certificate ca /CN=kubernetes -addext basicConstraints=critical,CA:TRUE -addext keyUsage=keyCertSign
  certificate apiserver /CN=kube-apiserver "${signed[@]}" -addext extendedKeyUsage=serverAuth \
    -addext "subjectAltName=${addresses}DNS:localhost,DNS:kubernetes.default.svc"
  certificate admin /O=system:masters/CN=admin "${signed[@]}" -addext extendedKeyUsage=clientAuth
  certificate tokens /CN=tokens
}

write_kubeconfig() {
  cat >"$dir/kubeconfig" <<YAML
apiVersion: v1
kind: Config
current-context: pinnace
contexts:
  - name: pinnace
    context: {cluster: pinnace, user: admin}
clusters:
  - name: pinnace
    cluster:
      server: https://$1
      certificate-authority-data: $(base64 -w0 "$dir/pki/ca.crt")
users:
  - name: admin
    user:
      client-certificate-data: $(base64 -w0 "$dir/pki/admin.crt")
      client-key-data: $(base64 -w0 "$dir/pki/admin.key")
YAML
  chmod 600 "$dir/kubeconfig"
}

api_is_ready() {
  kubectl get --raw /readyz --request-timeout 10s
}

start_etcd() {
  # Without frequent progress notices, watches on etcd 3.4 fail with "Too large resource version".
  start etcd etcd --data-dir etcd --unsafe-no-fsync --quota-backend-bytes 8000000000 \
    --listen-client-urls $ETCD --advertise-client-urls $ETCD --listen-peer-urls unix://etcd:1 \
    --enable-grpc-gateway=false --experimental-watch-progress-notify-interval 250ms
  await etcd test -S "$dir/${ETCD#unix://}"
}

# start_apiserver ADDRESS PORT SERVICE_RANGE [FLAGS...]
start_apiserver() {
  write_kubeconfig "$1:$2"
  start apiserver kube-apiserver --etcd-servers $ETCD \
    --bind-address "$1" --advertise-address "$1" --secure-port "$2" --service-cluster-ip-range "$3" \
    --authorization-mode RBAC --allow-privileged --client-ca-file pki/ca.crt \
    --tls-cert-file pki/apiserver.crt --tls-private-key-file pki/apiserver.key \
    --service-account-key-file pki/tokens.crt --service-account-signing-key-file pki/tokens.key \
    --service-account-issuer https://kubernetes.default.svc "${@:4}"
  succeeds_while apiserver api_is_ready
}

start_controllers() {
  start controller-manager kube-controller-manager --kubeconfig kubeconfig --leader-elect=false \
    --secure-port 0 --service-account-private-key-file pki/tokens.key --root-ca-file pki/ca.crt \
    --kube-api-qps 200 --kube-api-burst 400
}

await_controllers() {
  await controller-manager kubectl get --raw /api/v1/namespaces/default/serviceaccounts/default
}

start_loopback_cluster() {
  local controllers=$1 flags=(--endpoint-reconciler-type none)
  # Nothing would create the account that this plugin demands of every pod.
  $controllers || flags+=(--disable-admission-plugins ServiceAccount)
  echo 127.0.0.1 >"$dir/host"
  make_certificates 127.0.0.1
  start_etcd
  # Another cluster may take the port between the look and the bind.
  until start_apiserver 127.0.0.1 "$(free_port)" 10.96.0.0/16 "${flags[@]}"; do
    grep -q 'address already in use' "$dir/log/apiserver" || give_up apiserver
    rm "$dir/log/apiserver"
  done
  if $controllers; then
    start_controllers
    await_controllers
  fi
}
