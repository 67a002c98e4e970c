- patches:
  - target: {name: targeted}
    patch: |
      kind: Any
      metadata:
        name: ignored
        namespace: ignored
        labels: {number: 1.10, gone: null}
        annotations: {flag: true}
  - patch: |
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: named
        labels: {gone: null}
        annotations: {number: 1.10, gone: null}
  - target: {name: pathless}
    patch: '[{"op": "replace", "path": "/metadata/annotations", "value": {"a": 1}}]'
- {}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: untouched
  annotations:
    number: 1.10
    flag: True
    nothing: null
    blank:
    date: 2001-12-14
    twice: first
    twice: second
    config.kubernetes.io/origin: elsewhere
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: targeted, labels: {gone: a}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: named, labels: {gone: a}, annotations: {gone: a}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: local, annotations: {config.kubernetes.io/local-config: "true"}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: pathless}}
