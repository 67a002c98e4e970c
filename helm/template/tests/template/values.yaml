s: hello
empty: ""
num: 3
frac: 1.5
big: 12345678
zero: 0
"yes": true
"no": false
list: [1, two, null, {k: v}]
names: [b, a, c]
none: []
blank: {}
map: {a: 1, b: {c: deep, d: [1, 2]}, e: ""}
text: "line one\n  line two\n"
template: "{{ .s }}-{{ .missing }}-{{ .num }}"
