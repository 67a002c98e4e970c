# A comment, which post-rendering may drop.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  labels: {tier: back}
data:
  greeting: {{ .Files.Get "files/greeting.txt" | quote }}
  imported: '{{ .Values.colour }} {{ .Values.leftSize.width }}'
  json: {{ toJson .Values.given | quote }}
  yaml: |
    {{- toYaml .Values.given | nindent 4 }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
stringData:
  word: "ünsealed"
