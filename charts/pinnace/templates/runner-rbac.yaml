# For runners in this namespace that bring other credentials. It has no rights.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "pinnace.metadata" (dict "root" . "suffix" "-runner") | nindent 2 }}
automountServiceAccountToken: false
{{- if ne (toJson .Values.trustedNamespaces) "[]" }}
{{- $admin := print (include "pinnace.name" .) "-admin" }}
---
# For releases in trusted namespaces that name no service account.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "pinnace.metadata" (dict "root" . "suffix" "-admin") | nindent 2 }}
---
{{ include "pinnace.binding" (dict "root" . "name" (print $admin "-" .Release.Namespace) "roleKind" "ClusterRole" "role" "cluster-admin" "account" $admin) }}
{{- end }}
