[]
---
# Only a comment.
---
null
---
apiVersion: v1
kind: ConfigMapList
items:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: typed-a}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: typed-b}}
---
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: z}}
- apiVersion: v1
  kind: SecretList
  items: [{apiVersion: v1, kind: Secret, metadata: {name: nested}}]
- {apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: null, annotations: {}}}
---
{apiVersion: v1, kind: List, items: []}
---
{apiVersion: v1, kind: RoleList, items: null}
---
{"apiVersion": "example.com/v1", "kind": "AllowList", "metadata": {"name": "a", "annotations": null}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: other, annotations: []}}
---
apiVersion: example.com/v1
kind: Widget
metadata:
  name: anchors
  annotations: {helm.sh/hook: test}
base: &base {a: 1, b: [&one x, {}], c: 1}
other: &other {c: 2, d: 2}
copy: *base
scalar: *one
merged:
  a: own
  <<: [*base, *other]
  b: own
empty: [[], {}, [[]], null]
