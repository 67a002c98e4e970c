{{- with .Values.test }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $.Release.Name }}-test
  annotations:
    helm.sh/hook: test
data:
  {{ eq . "pass" | ternary "key" "not a key" }}: ""
{{- end }}
