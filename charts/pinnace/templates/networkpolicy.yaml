{{- if .Values.networkPolicy.enabled }}
{{- /* Policies add up, so this also opens the runners' port where Flux's own policies close the namespace. */ -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "pinnace.metadata" (dict "root" .) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "pinnace.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector: {}
          podSelector:
            matchLabels:
              app.kubernetes.io/name: pinnace
              app.kubernetes.io/component: runner
      ports:
        - port: 9443
    - from:
        - namespaceSelector: {}
      ports:
        - port: 8080
    {{- with .Values.networkPolicy.extraIngress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
