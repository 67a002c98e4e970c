- patches:
  - patch: |
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        nodeSelector: {$patch: replace, new: a}
        affinity: {$patch: delete}
        absent: {$patch: delete}
        securityContext: {$patch: merge, b: 2}
        volumes: [{$patch: replace}, {name: new}]
        hostAliases: [{$patch: delete}]
        imagePullSecrets: [{name: absent, $patch: delete}]
        containers:
        - {name: deleted, $patch: delete}
        - {name: absent, $patch: delete}
        - {name: replaced, $patch: replace, image: new}
  - patch: '{apiVersion: v1, kind: ConfigMap, metadata: {name: by-name}, $patch: delete}'
  - patch: '{apiVersion: v1, kind: ConfigMap, metadata: {name: whole}, data: {new: a}, $patch: replace}'
  - patch: '{kind: Any, metadata: {name: any}, $patch: delete}'
    target: {kind: Secret}
  - patch: '{apiVersion: v1, kind: ConfigMap, metadata: {name: mended}, data: {$patch: replace, a: b}}'
  - patch: '# Nothing.'
---
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  nodeSelector: {old: a}
  affinity: {a: b}
  securityContext: {a: 1}
  volumes: [{name: old}]
  hostAliases: [{ip: 10.0.0.1}]
  containers: [{name: kept}, {name: deleted}, {name: replaced, image: old, args: [a]}]
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: by-name}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: whole}, data: {old: a}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: mended}, data: {twice: a, twice: b}}
---
{apiVersion: v1, kind: Secret, metadata: {name: a}}
---
{apiVersion: v1, kind: Secret, metadata: {name: b}}
