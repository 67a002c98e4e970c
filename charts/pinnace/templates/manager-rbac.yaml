{{- $name := include "pinnace.name" . }}
{{- $clusterRole := printf "%s-manager-%s" $name .Release.Namespace -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "pinnace.metadata" (dict "root" .) | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $clusterRole }}
  labels:
    {{- include "pinnace.labels" . | nindent 4 }}
rules:
  # Follow releases, hold their finalizer and write their status.
  - apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases]
    verbs: [get, list, watch, patch]
  - apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases/status]
    verbs: [patch]
  # Keep the HelmChart of a chart template, and follow sources.
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [helmcharts]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [ocirepositories, externalartifacts]
    verbs: [get, list, watch]
  # Read values, kubeconfigs and Helm's records.
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get, list, watch]
  # Store the plan of a held change and the details of a failure, and rotate the runners' CA.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, update]
  # Read a record only if the release's own account could.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  # Start, enrol, follow and remove runners.
  - apiGroups: [pinnace.dev]
    resources: [runnerclasses]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  # Name a missing account or a terminating namespace.
  - apiGroups: [""]
    resources: [serviceaccounts, namespaces]
    verbs: [get]
  # Hand System and Process runners a token, bound to an empty Secret whose deletion revokes it.
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, delete]
  {{- if .Values.driftWatch }}
  # Notice drift as it happens. A release may own any kind; only metadata is requested.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list, watch]
  {{- end }}
---
{{ include "pinnace.binding" (dict "root" . "name" $clusterRole "roleKind" "ClusterRole" "role" $clusterRole "account" $name) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "pinnace.metadata" (dict "root" .) | nindent 2 }}
rules:
  # Elect a leader.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
  # Find the address that runners dial.
  - apiGroups: [""]
    resources: [services]
    resourceNames: [{{ quote $name }}]
    verbs: [get]
---
{{ include "pinnace.binding" (dict "root" . "name" $name "namespace" .Release.Namespace "roleKind" "Role" "role" $name "account" $name) }}
