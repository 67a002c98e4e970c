{{- /* The edition counts edits of the values. Objects that hold data do not carry it, so they stay unchanged. */}}
{{- $edition := printf "%v-%s-%s" .Values.edition .Chart.Name .Chart.Version }}
{{- $objects := .Values.objects }}
{{- $failing := .Values.failing }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-settings
  annotations:
    edition: {{ $edition }}
    rendering: saw/{{ $edition }}/install={{ .Release.IsInstall }}/revision={{ .Release.Revision }}/end
data:
  edition: {{ $edition }}
  {{- if has "object" $failing }}
  not a valid key: x
  {{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-workload
  annotations:
    edition: {{ $edition }}
    fails: "{{ has "workload" $failing }}"
    needs-database: "{{ has "database" $objects }}"
spec:
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
    spec:
      containers: [{name: main, image: "app:{{ $edition }}"}]
{{- if has "secret" $objects }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-secret
data: {password: Y2hhcnQ=}
{{- end }}
{{- if has "claim" $objects }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .Release.Name }}-claim
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
{{- end }}
{{- if has "kept" $objects }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: kept
  annotations: {helm.sh/resource-policy: keep}
data: {from: chart}
{{- end }}
{{- if has "extra" $objects }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-extra
  annotations:
    edition: {{ $edition }}
    {{- if .Values.extraIsHook }}
    helm.sh/hook: pre-install,pre-upgrade
    {{- end }}
data: {from: chart}
{{- end }}
{{- if has "database" $objects }}
---
apiVersion: compare.pinnace.dev/v1
kind: Database
metadata:
  name: {{ .Release.Name }}-database
  annotations:
    edition: {{ $edition }}
    fails: "{{ has "database" $failing }}"
spec:
  edition: {{ $edition }}
{{- end }}
{{- range .Values.verbatim }}
---
{{ . }}
{{- end }}
