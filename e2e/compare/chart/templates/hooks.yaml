{{- range .Values.hooks }}
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ $.Release.Name }}-{{ . }}
  annotations:
    helm.sh/hook: {{ . }}
    fails: "{{ has . $.Values.failing }}"
spec:
  restartPolicy: Never
  containers: [{name: main, image: hook}]
{{- end }}
