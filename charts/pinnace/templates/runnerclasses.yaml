{{- range $name, $spec := .Values.runnerClasses }}
{{- if kindIs "map" $spec }}
{{- $spec = deepCopy $spec }}
{{- $template := $spec.template | default dict }}
{{- $pod := $template.spec | default dict }}
{{- $runner := dict "name" "runner" }}
{{- $others := list }}
{{- range $pod.containers }}
  {{- if eq .name "runner" }}{{ $runner = . }}{{ else }}{{ $others = append $others . }}{{ end }}
{{- end }}
{{- $_ := set $runner "resources" ($runner.resources | default $.Values.runner.resources) }}
{{- $_ := set $runner "imagePullPolicy" ($runner.imagePullPolicy | default $.Values.image.pullPolicy) }}
{{- $_ := set $pod "containers" (prepend $others $runner) }}
{{- with $pod.imagePullSecrets | default (include "pinnace.pullSecrets" $ | fromYamlArray) }}
  {{- $_ := set $pod "imagePullSecrets" . }}
{{- end }}
---
apiVersion: pinnace.dev/v1alpha1
kind: RunnerClass
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "pinnace.labels" $ | nindent 4 }}
spec:
  {{- set $spec "template" (set $template "spec" $pod) | toYaml | nindent 2 }}
{{- end }}
{{- end }}
