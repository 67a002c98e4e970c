{{- /* comment */ -}}
{{ define "a" }}{{ . | quote }}{{ end }}
{{ $x := 0x1F }}{{ $x = 'é' }}
{{ if and .Values.s (not 1.5e3) }}a{{ else if `raw` }}b{{ else }}c{{ end }}
{{ range $i, $v := .Values.l }}{{ if $i }}{{ break }}{{ end }}{{ continue }}{{ else }}d{{ end }}
{{ with (.Values).m.k }}e{{ else with $.Values.n }}{{ template "a" . }}{{ end }}
{{ block "b" "\u00e9\n" }}{{ include "a" . }}{{ tpl "{{ 1i }}" $ }}{{ end }}
