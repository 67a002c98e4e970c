{{/* Short enough for the suffixes that the chart and the manager add. */}}
{{- define "pinnace.name" -}}
{{- $name := ternary .Release.Name (print .Release.Name "-pinnace") (contains "pinnace" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 53 | trimSuffix "-" -}}
{{- end }}

{{- define "pinnace.selector" -}}
app.kubernetes.io/name: pinnace
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: manager
{{- end }}

{{- define "pinnace.labels" -}}
app.kubernetes.io/name: pinnace
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* The metadata of an object in Pinnace's namespace. Takes the root, a suffix for the name and more labels. */}}
{{- define "pinnace.metadata" -}}
name: {{ print (include "pinnace.name" .root) (.suffix | default "") | quote }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- merge (include "pinnace.labels" .root | fromYaml) (.labels | default dict) | toYaml | nindent 2 }}
{{- end }}

{{/* Takes .Values.image and "manager" or "runner". */}}
{{- define "pinnace.image" -}}
{{- .image.registry | trimSuffix "/" }}/pinnace-{{ .program }}:{{ .image.tag }}
{{- with get .image.digests .program }}@{{ . }}{{ end }}
{{- end }}

{{- define "pinnace.pullSecrets" -}}
{{- range .Values.image.pullSecrets }}
- name: {{ quote . }}
{{- end }}
{{- end }}

{{/* The manager's command line, as a YAML list. */}}
{{- define "pinnace.args" -}}
{{- $flags := dict
  "cache-dir" "/cache"
  "default-runner-class" .Values.defaultRunnerClass
  "fleet-name" (include "pinnace.name" .) -}}
{{- if kindIs "slice" .Values.trustedNamespaces }}
  {{- $_ := set $flags "trusted-namespaces" (join "," .Values.trustedNamespaces) }}
{{- end }}
{{- with .Values.artifactHosts }}
  {{- $_ := set $flags "artifact-hosts" (join "," .) }}
{{- end }}
{{- $gates := list }}
{{- range $gate, $on := .Values.featureGates }}
  {{- $gates = append $gates (printf "%s=%t" $gate $on) }}
{{- end }}
{{- with $gates }}
  {{- $_ := set $flags "feature-gates" (join "," .) }}
{{- end }}
{{- if lookup "v1" "Service" .Release.Namespace "notification-controller" }}
  {{- $domain := get .Values.flags "cluster-domain" | default "cluster.local" }}
  {{- $_ := set $flags "events-addr" (printf "http://notification-controller.%s.svc.%s./" .Release.Namespace $domain) }}
{{- end }}
{{- range $flag, $value := .Values.flags }}
  {{- $_ := set $flags $flag $value }}
{{- end -}}
- --enable-leader-election
- --runner-image=$(RUNNER_IMAGE)
{{- range $flag, $values := $flags }}
{{- range ternary $values (list $values) (kindIs "slice" $values) }}
{{- /* toJson prints a million as 1000000, and $$ keeps the kubelet from expanding $(NAME). */}}
- {{ printf "--%s=%s" $flag (ternary . (toJson .) (kindIs "string" .)) | replace "$" "$$" | quote }}
{{- end }}
{{- end }}
{{- end }}

{{/*
Grants a role to a service account. Takes the root, the binding's name, its namespace (none: the
whole cluster), the role's kind and name, and the account's name.
*/}}
{{- define "pinnace.binding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if .namespace }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ quote .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "pinnace.labels" .root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ .roleKind }}
  name: {{ quote .role }}
subjects:
  - kind: ServiceAccount
    name: {{ quote .account }}
    namespace: {{ .namespace | default .root.Release.Namespace | quote }}
{{- end }}
