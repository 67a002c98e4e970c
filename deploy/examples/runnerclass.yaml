# More memory for heavy charts. A release picks it with the annotation `pinnace.dev/runner-class: large`.
apiVersion: pinnace.dev/v1alpha1
kind: RunnerClass
metadata:
  name: large
spec:
  allowedNamespaces: [monitoring, platform-*]
  pool:
    maxRunners: 4
  template:
    spec:
      containers:
        - name: runner
          resources:
            requests:
              cpu: 200m
              memory: 256Mi
            limits:
              memory: 2Gi
