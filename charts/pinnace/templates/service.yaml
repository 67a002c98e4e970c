apiVersion: v1
kind: Service
metadata:
  {{- include "pinnace.metadata" (dict "root" . "labels" (include "pinnace.selector" . | fromYaml)) | nindent 2 }}
spec:
  selector:
    {{- include "pinnace.selector" . | nindent 4 }}
  {{- /* Runners reach a new leader without waiting for its probe. A standby refuses them, and they dial again. */}}
  publishNotReadyAddresses: true
  {{- with .Values.service.ipFamilyPolicy }}
  ipFamilyPolicy: {{ . }}
  {{- end }}
  {{- with .Values.service.ipFamilies }}
  ipFamilies: {{ toJson . }}
  {{- end }}
  ports:
    - name: runners
      port: 9443
      targetPort: runners
    - name: http-prom
      port: 8080
      targetPort: http-prom
