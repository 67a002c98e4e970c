apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Name }}-test
  annotations:
    helm.sh/hook: test
spec:
  restartPolicy: Never
  containers:
    - name: test
      image: {{ .Values.image }}
      env:
        - name: GREETING
          value: {{ .Values.greeting | replace "$" "$$" | quote }}
        # The local cluster has no DNS, so the address comes from the kubelet.
        - name: HOST
          value: $({{ .Release.Name | upper | replace "-" "_" }}_SERVICE_HOST)
      command:
        - sh
        - -c
        # The Service takes a moment to follow a new pod.
        - |
          for try in 1 2 3 4 5 6 7 8 9 10; do
            answer=`timeout 3 wget -qO- "http://$HOST"` && echo "$answer" && [ "$answer" = "$GREETING" ] && exit
            sleep 1
          done
          exit 1
      {{- include "hello.securityContext" . | nindent 6 }}
