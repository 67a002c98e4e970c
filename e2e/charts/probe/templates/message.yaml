{{- with .Values.fail }}{{ fail . }}{{ end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  message: {{ .Values.message | quote }}
  chart: {{ .Chart.Version | quote }}
