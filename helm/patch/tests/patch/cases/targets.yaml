- patches:
  - target: {group: 'apps'}
    patch: '- {op: add, path: /matched0, value: 1}'
  - target: {version: 'v1', group: 'example\..*'}
    patch: '- {op: add, path: /matched1, value: 1}'
  - target: {kind: 'Deploy'}
    patch: '- {op: add, path: /matched2, value: 1}'
  - target: {kind: 'Deployment|ConfigMap'}
    patch: '- {op: add, path: /matched3, value: 1}'
  - target: {name: 'web.*'}
    patch: '- {op: add, path: /matched4, value: 1}'
  - target: {name: 'web'}
    patch: '- {op: add, path: /matched5, value: 1}'
  - target: {namespace: 'default'}
    patch: '- {op: add, path: /matched6, value: 1}'
  - target: {namespace: 'team'}
    patch: '- {op: add, path: /matched7, value: 1}'
  - target: {namespace: '.*'}
    patch: '- {op: add, path: /matched8, value: 1}'
  - target: {}
    patch: '- {op: add, path: /matched9, value: 1}'
  - target: {labelSelector: 'tier=front'}
    patch: '- {op: add, path: /matched10, value: 1}'
  - target: {labelSelector: 'tier != front'}
    patch: '- {op: add, path: /matched11, value: 1}'
  - target: {labelSelector: 'tier in (front, back),!canary'}
    patch: '- {op: add, path: /matched12, value: 1}'
  - target: {labelSelector: 'tier notin (back)'}
    patch: '- {op: add, path: /matched13, value: 1}'
  - target: {labelSelector: 'canary'}
    patch: '- {op: add, path: /matched14, value: 1}'
  - target: {labelSelector: 'canary='}
    patch: '- {op: add, path: /matched15, value: 1}'
  - target: {labelSelector: 'weight>5,weight<20'}
    patch: '- {op: add, path: /matched16, value: 1}'
  - target: {annotationSelector: 'example.com/note==a'}
    patch: '- {op: add, path: /matched17, value: 1}'
  - target: {annotationSelector: 'helm.sh/hook'}
    patch: '- {op: add, path: /matched18, value: 1}'
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, labels: {tier: front, weight: 10}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: web-2, namespace: team, labels: {tier: back, canary: ""}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: team, namespace: team, annotations: {example.com/note: a}}}
---
{apiVersion: example.com/v1, kind: Widget, metadata: {name: cobweb, annotations: {helm.sh/hook: test}}}
