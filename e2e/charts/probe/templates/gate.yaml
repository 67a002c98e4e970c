{{- with .Values.gate }}
apiVersion: e2e.pinnace.dev/v1
kind: Gate
metadata:
  name: {{ $.Release.Name }}
spec:
  round: {{ . }}
{{- end }}
