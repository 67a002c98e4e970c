apiVersion: apps/v1
kind: Deployment
metadata:
  {{- /* `flux check` and `flux logs` look for part-of. */}}
  {{- $labels := dict "app.kubernetes.io/component" "manager" "app.kubernetes.io/part-of" "flux" }}
  {{- include "pinnace.metadata" (dict "root" . "labels" $labels) | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if .Values.hostNetwork }}
  {{- /* A new pod cannot share a node's ports with the old one. */}}
  strategy:
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 1
  {{- end }}
  selector:
    matchLabels:
      {{- include "pinnace.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "pinnace.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- $scrape := dict "prometheus.io/scrape" "true" "prometheus.io/port" "8080" }}
        {{- merge (deepCopy .Values.podAnnotations) $scrape | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "pinnace.name" . | quote }}
      {{- /* The default of --graceful-shutdown-timeout. Only Process runners' jobs are waited for. */}}
      terminationGracePeriodSeconds: 600
      enableServiceLinks: false
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- with include "pinnace.pullSecrets" . }}
      imagePullSecrets:
        {{- trim . | nindent 8 }}
      {{- end }}
      {{- range $field := list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "pinnace.selector" . | nindent 20 }}
      {{- end }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: manager
          image: {{ include "pinnace.image" (dict "image" .Values.image "program" "manager") | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            {{- include "pinnace.args" . | nindent 12 }}
          env:
            - name: RUNTIME_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            {{- /* A field of its own, where Kustomize's `images` can rewrite it. */}}
            - name: RUNNER_IMAGE
              value: {{ include "pinnace.image" (dict "image" .Values.image "program" "runner") | quote }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: runners
              containerPort: 9443
            - name: http-prom
              containerPort: 8080
            - name: healthz
              containerPort: 9440
          livenessProbe:
            httpGet:
              path: /healthz
              port: healthz
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: healthz
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: cache
              mountPath: /cache
            - name: tmp
              mountPath: /tmp
            {{- with .Values.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: cache
          emptyDir: {}
        - name: tmp
          emptyDir: {}
        {{- with .Values.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
