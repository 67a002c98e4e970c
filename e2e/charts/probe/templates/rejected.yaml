{{- if .Values.reject }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-rejected
data:
  "not a key": ""
{{- end }}
