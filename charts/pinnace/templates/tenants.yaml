{{- range $namespace, $tenant := .Values.tenants }}
{{- $account := $tenant.serviceAccount | default "deployer" }}
{{- $role := $tenant.clusterRole | default "admin" }}
{{- if ne $account "default" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ quote $account }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "pinnace.labels" $ | nindent 4 }}
{{- end }}
---
{{- /* A binding's role cannot be changed, so the role is part of its name. */}}
{{- $name := printf "%s-tenant-%s" (include "pinnace.name" $) $role }}
{{ include "pinnace.binding" (dict "root" $ "name" $name "namespace" $namespace "roleKind" "ClusterRole" "role" $role "account" $account) }}
{{- end }}
