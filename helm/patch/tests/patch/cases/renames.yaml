- patches:
  - target: {kind: 'ConfigMap|Secret|Service|ServiceAccount|Role|Deployment|PersistentVolumeClaim', name: old}
    patch: '- {op: replace, path: /metadata/name, value: new}'
  - target: {kind: ServiceAccount, name: moved}
    patch: '- {op: add, path: /metadata/namespace, value: there}'
  - patch: '{apiVersion: v1, kind: ConfigMap, metadata: {name: old}, data: {found: by its old name}}'
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: old}}
---
{apiVersion: v1, kind: Secret, metadata: {name: old}}
---
{apiVersion: v1, kind: Service, metadata: {name: old}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: old}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: old}, imagePullSecrets: [{name: old}]}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: moved}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: old}, rules: [{resourceNames: [old, other]}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: a}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: old}
subjects: [{kind: ServiceAccount, name: old}, {kind: ServiceAccount, name: old, namespace: elsewhere}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: a}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: old}
subjects: [{kind: ServiceAccount, name: moved, namespace: default}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: old}
spec:
  template:
    spec:
      serviceAccountName: old
      containers:
      - name: old
        env: [{name: A, valueFrom: {secretKeyRef: {name: old}}}]
        envFrom: [{configMapRef: {name: old}}]
      volumes:
      - {name: a, secret: {secretName: old}}
      - {name: b, persistentVolumeClaim: {claimName: old}}
      - {name: c, projected: {sources: [{configMap: {name: old}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: elsewhere}, spec: {serviceAccountName: old}}
---
{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: a}, spec: {scaleTargetRef: {name: old}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: a, annotations: {nginx.ingress.kubernetes.io/auth-secret: old}}
spec: {tls: [{secretName: old}], rules: [{http: {paths: [{backend: {service: {name: old}}}]}}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: a}
webhooks: [{name: a, clientConfig: {service: {name: old, namespace: default}}}]
