[]
---
# A comment.
kind: Widget
apiVersion: example.com/v1
metadata: {name: scalars, labels: {version: 1.10, helm.toolkit.fluxcd.io/name: forged}}
words: [yes, No, on, OFF, y, true, False, ~, null, Null, '', "true", 'it''s', =, <<x]
numbers: [1, -0, +1, 010, 0o10, 0x1F, 0b11, 1_000, 1.0, 1.50, .5, 1e3, 1e-7, 1e21, 1e20, -0.0, 089,
  9223372036854775807, 18446744073709551616, 12:30:45, "12:30:45", "1e3", 1.2.3]
times:
- 2001-12-14
- "2001-12-14"
- 2001-12-14T21:59:43.10-05:00
- 2001-12-14 21:59:43
- 2001-1-2
tags: [!!str 1, !!int "2", !!float 3, !!binary aGk=, !!null "", !!bool "true", !custom 4]
order: {a10: 1, a2: 2, B: 3, _: 4, a: 5, "1": 6, é: 7, y: 8, on: 9, a.b: 10, a-b: 11}
text:
  long: This line runs well past the eightieth column, so that a writer has to decide where it folds, and goes on.
  quoted: "key: this line too runs well past the eightieth column, so that a writer has to decide where it folds"
  escapes: "tab\t bell\a nbsp\u00a0 emoji\U0001F600 <&>"
  empty:
  literal: |
    one
      two
  kept: |+
    one

  stripped: |-
    one
    two
  indented: |2
      one
    two
  spaced: "one \ntwo\n"
  break: "\n"
  folded: >
    one
    two

    three
  foldedFromAnIndent: >2
      one
    two
    three
      four
  last: x
