{{ printf "%-5.2[2]f %q %#v" 1 2.5 .Values }}
{{ substr 1 3 .Values.s | trunc -1 | nindent 2 }}
{{ slice (list 1 2 3) 1 2 | chunk 2 | toYaml }}
{{ merge (dict "a" 1) .Values.m | toToml | fromToml }}
{{ regexReplaceAll "(a|[[:digit:]]){1,2}" "a1" "${1}" }}
{{ semverCompare ">=1.2-0 || ~2" "1.3.0" }} {{ div 7 -2 }} {{ untilStep 0 9 3 }}
{{ toDate "2006-01-02" "2020-02-29" | date "Jan _2 15:04 MST" }} {{ urlParse "a://b:1/c?d#e" }}
