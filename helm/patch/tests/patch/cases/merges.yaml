- patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: web
        namespace: default
        finalizers: [c, b]
      spec:
        replicas: "3"
        paused: null
        strategy: {type: Recreate}
        template:
          spec:
            securityContext: {runAsUser: 1, unset: null}
            tolerations: [{key: new}]
            schedulingGates: [{name: new}]
            imagePullSecrets: [{name: new}]
            hostAliases: [{ip: 10.0.0.1, hostnames: [new]}]
            topologySpreadConstraints: [{topologyKey: zone, whenUnsatisfiable: DoNotSchedule, maxSkew: 2}]
            volumes: [{name: data, emptyDir: null, hostPath: {path: /data}}]
            containers:
            - name: added
              args: [a]
            - name: second
              args: [new]
              env: [{name: QUOTED, value: true}, {name: PLAIN, value: 2}, {name: NEW, value: yes}]
              volumeMounts: [{mountPath: /data, readOnly: true}]
      ---
      apiVersion: example.com/v1
      kind: Widget
      metadata: {name: web, finalizers: [b]}
      spec:
        containers: [{name: b}]
        embedded: {spec: {containers: [{name: b}]}}
  - target: {kind: Service}
    patch: |
      kind: Service
      metadata: {name: any}
      spec:
        ports:
        - {port: 53, protocol: UDP, name: patched}
        - {port: 80, name: patched}
        - {port: 443, protocol: TCP, name: patched}
        - {port: 8080, name: added}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  finalizers: [a, b]
spec:
  replicas: 1
  paused: true
  blank:
  explicit: null
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1}}
  template:
    spec:
      securityContext:
      tolerations:
      - key: old
      schedulingGates: [{name: old}]
      imagePullSecrets: [{name: old}]
      hostAliases: [{ip: 10.0.0.2}, {ip: 10.0.0.1, hostnames: [old]}]
      topologySpreadConstraints:
      - {topologyKey: zone, whenUnsatisfiable: ScheduleAnyway}
      - {topologyKey: zone, whenUnsatisfiable: DoNotSchedule, maxSkew: 1}
      volumes: [{name: data, emptyDir: {}}]
      containers:
      - name: first
        resources:
        env: [{name: TWICE, value: a}, {name: OTHER}, {name: TWICE, value: b}]
      - name: second
        args: [old]
        env: [{name: KEPT}, {name: PLAIN, value: a}, {name: QUOTED, value: "false"}]
        volumeMounts: [{name: data, mountPath: /data}]
---
apiVersion: v1
kind: Service
metadata: {name: mixed}
spec:
  ports: [{port: 443}, {port: 80, protocol: TCP}, {port: 53, protocol: TCP}, {port: 53, protocol: UDP}]
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: web, finalizers: [a]}
spec:
  containers: [{name: a}]
  embedded: {apiVersion: v1, kind: Pod, spec: {containers: [{name: a}]}}
