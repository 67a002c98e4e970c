image:
  # Holds the repositories pinnace-manager and pinnace-runner. The defaults match `make images`.
  registry: localhost
  tag: dev
  # A digest (sha256:...) pins that image.
  digests:
    manager: ""
    runner: ""
  pullPolicy: IfNotPresent
  # Names of Secrets. Each must also exist in every namespace where runners start.
  pullSecrets: []

# Where a release behaves as under stock Flux: it is cluster-admin unless it names a service account,
# and may use other namespaces' sources. null: Pinnace's own namespace. []: none. ["*"]: all.
trustedNamespaces: null

# Servers (host:port) from which untrusted namespaces' artifacts may be fetched, besides the Services
# of Pinnace's own namespace.
artifactHosts: []

# Lets the manager list and watch every kind, so that it notices drift at once. Without that right,
# a release with drift detection is compared at each interval, which takes a runner.
driftWatch: true

# helm-controller's feature gates.
featureGates:
  ExternalArtifact: true

# Any other flag of the manager, which takes all of helm-controller's. A list repeats the flag.
# events-addr defaults to the notification-controller in this namespace, if there is one.
#   concurrent: 20
#   override-manager: [kubectl, before-first-apply]
flags: {}

# The class of a release that has no pinnace.dev/runner-class annotation.
defaultRunnerClass: default

# RunnerClass specs by name. `default: null` leaves that one out.
runnerClasses:
  default:
    placement: Tenant

runner:
  # For each class above whose `runner` container sets none.
  resources:
    requests:
      cpu: 10m
      memory: 32Mi
    limits:
      memory: 512Mi

# Service accounts for releases, by namespace, each with rights in that namespace alone.
# The namespace must exist.
#   team-a: {}                  # the account `deployer`, with the ClusterRole `admin`
#   team-b: {serviceAccount: default, clusterRole: edit}
tenants: {}

crds:
  # Create the HelmRelease CRD if the cluster has none. An existing one is never changed.
  helmRelease: true

# Names the Deployment, Service and service accounts. Empty: the release's name, with -pinnace added
# unless it has that word.
fullnameOverride: ""

# One replica leads and the others stand by.
replicas: 1

resources:
  requests:
    cpu: 50m
    memory: 64Mi
  limits:
    memory: 1Gi

podLabels: {}
podAnnotations: {}
# Set runAsUser, runAsGroup and fsGroup to null where the platform assigns them.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
# Empty: replicas prefer different nodes.
affinity: {}
# For a manager that installs the cluster's CNI. Restricted Pod Security forbids it.
hostNetwork: false
env: []
volumes: []
volumeMounts: []

serviceAccount:
  annotations: {}

service:
  # Empty: the cluster's defaults.
  ipFamilyPolicy: ""
  ipFamilies: []

networkPolicy:
  # Admits runners to their port, and any namespace to the metrics port.
  enabled: true
  # More ingress rules. Runners on the host's network need one that admits the nodes to port 9443.
  extraIngress: []

serviceMonitor:
  # Needs the Prometheus operator's CRDs.
  enabled: false
  interval: 30s
  labels: {}

dashboard:
  # A ConfigMap for Grafana's dashboard sidecar.
  enabled: false
  labels:
    grafana_dashboard: "1"
