- patches:
  - target: {kind: Widget}
    patch: |
      - {op: test, path: /spec/list/0, value: a}
      - {op: test, path: /spec/absent, value: null}
      - {op: add, path: /metadata/annotations/example.com~1a~0b, value: 1}
      - {op: add, path: /spec/list/-, value: last}
      - {op: add, path: /spec/list/1, value: second}
      - {op: add, path: /spec/list/-2, value: penultimate}
      - {op: replace, path: /spec/list/-1, value: replaced}
      - {op: remove, path: /spec/list/0}
      - {op: replace, path: /spec/created, value: {old: yes, whole: 1.0, date: 2001-12-14}}
      - {op: copy, from: /spec/list, path: /spec/copied}
      - {op: copy, from: /spec/absent, path: /spec/nothing}
      - {op: move, from: /spec/map/0, path: /spec/moved}
      - {op: add, path: spec/unrooted, value: a}
  - target: {kind: Widget}
    patch: '[{"op": "remove", "path": "/metadata/annotations"}, {"op": "add", "path": "/spec/url", "value": "a\/b"}]'
  - target: {kind: Widget}
    patch: '- {op: add, path: /metadata/annotations/again, value: a}'
  - target: {kind: Widget}
    patch: '{kind: Any, metadata: {name: any}, spec: {quoted: 2}}'
  - target: {kind: Absent}
    patch: '- {op: remove, path: /absent}'
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: web}
spec:
  blank:
  quoted: "1"
  list: [a, b]
  map: {"0": a}
