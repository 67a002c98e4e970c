%YAML 1.1
%TAG !e! tag:yaml.org,2002:
---
base: &base
  numbers: [1, -0x1f, 1_000.5e-3, 2001-02-03T04:05:06.7+08:00, 1:30, yes, ~]
  "quoted \u00e9": 'it''s
    folded'
merged:
  <<: [*base, {a: b}]
  ? long key
  : - !e!int "1"
    - !!binary aGk=
list:
- |+2
   kept

- >-  # comment
  one
  two
...
---
[a: b, {c, ? d}]
