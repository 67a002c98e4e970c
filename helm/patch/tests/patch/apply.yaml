# In each upgrade `original` is applied, `outsider` is patched in by someone else, and then
# `modified` is applied. Both versions are laid over `both`.
definitions:
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: widgets.example.com}
  spec:
    group: example.com
    scope: Namespaced
    names: {kind: Widget, plural: widgets}
    versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
upgrades:
- both:
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}}}
  original:
    metadata: {labels: {gone: a}, finalizers: [example.com/a, example.com/b]}
    spec:
      replicas: 2
      template:
        spec:
          tolerations: [{key: a}]
          hostAliases: [{ip: 10.0.0.1, hostnames: [a]}]
          imagePullSecrets: [{name: a}, {name: b}]
          topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]
          volumes: [{name: data}, {name: gone}]
          initContainers: [{name: one, image: a}, {name: two, image: a}]
          containers:
          - name: main
            image: a
            args: [a, b]
            env: [{name: A, value: a}, {name: B, value: b}, {name: GONE}]
            ports: [{containerPort: 80}, {containerPort: 81}]
            volumeMounts: [{name: data, mountPath: /a}]
          - {name: gone, image: a}
  outsider:
    metadata: {labels: {theirs: a}, finalizers: [example.com/theirs]}
    spec:
      replicas: 5
      template:
        spec:
          tolerations: [{key: theirs}]
          hostAliases: [{ip: 10.0.0.9, hostnames: [theirs]}]
          imagePullSecrets: [{name: theirs}]
          topologySpreadConstraints: [{topologyKey: theirs, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]
          volumes: [{name: theirs}]
          initContainers: [{name: injected, image: a}]
          containers:
          - {name: sidecar, image: a}
          - name: main
            image: theirs
            env: [{name: THEIRS}]
            ports: [{containerPort: 90}]
            volumeMounts: [{name: theirs, mountPath: /theirs}]
  modified:
    metadata: {labels: {new: a}, finalizers: [example.com/c, example.com/a]}
    spec:
      replicas: 2
      strategy: {type: Recreate}
      template:
        spec:
          tolerations: [{key: a}]
          hostAliases: [{ip: 10.0.0.1, hostnames: [b]}]
          imagePullSecrets: []
          topologySpreadConstraints: [{topologyKey: zone, maxSkew: 2, whenUnsatisfiable: DoNotSchedule}]
          volumes: [{name: data, hostPath: {path: /data}}]
          initContainers: [{name: two, image: a}, {name: one, image: a}]
          containers:
          - {name: new, image: a}
          - name: main
            image: a
            args: [a]
            env: [{name: B, valueFrom: {fieldRef: {fieldPath: metadata.name}}}, {name: NEW}, {name: A, value: a}]
            ports: [{containerPort: 80, name: http}]
            volumeMounts: [{name: data, mountPath: /b}]
- both: {apiVersion: batch/v1, kind: CronJob, metadata: {name: web}, spec: {schedule: '@daily'}}
  original: {spec: {jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}}}
  outsider: {spec: {jobTemplate: {spec: {template: {spec: {containers: [{name: theirs, image: a}]}}}}}}
  modified: {spec: {jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: b}]}}}}}}
- both: {apiVersion: v1, kind: Service, metadata: {name: web}}
  original: {spec: {type: NodePort, ports: [{name: a, port: 80}, {name: gone, port: 81}]}}
  outsider: {spec: {ports: [{name: theirs, port: 90}]}}
  modified: {spec: {type: NodePort, ports: [{name: a, port: 80, targetPort: 8080}]}}
- both: {apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}
  original: {secrets: [{name: a}], imagePullSecrets: [{name: a}]}
  outsider: {secrets: [{name: theirs}], imagePullSecrets: [{name: theirs}]}
  modified: {secrets: [{name: b}], imagePullSecrets: [{name: b}]}
- both: {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}}
  original: {spec: {minAvailable: 1, selector: {matchLabels: {a: a, b: b}}}}
  outsider: {metadata: {labels: {theirs: a}}}
  modified: {spec: {maxUnavailable: 1, selector: {matchLabels: {a: a, c: c}}}}
- both: {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: web}}
  original:
    webhooks:
    - {name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: a}},
       matchConditions: [{name: a, expression: 'true'}]}
  outsider: {webhooks: [{name: a.example.com, clientConfig: {caBundle: aGk=}, matchConditions: [{name: theirs, expression: 'true'}]}]}
  modified:
    webhooks:
    - {name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: b}},
       matchConditions: [{name: b, expression: 'true'}]}
- both: {apiVersion: example.com/v1, kind: Widget, metadata: {name: web}}
  original: {spec: {gone: 1, reset: 1, list: [{name: a}], map: {gone: 1, kept: 1}}}
  outsider: {spec: {theirs: 1, reset: 2, list: [{name: theirs}], map: {theirs: 1}}}
  modified: {spec: {new: {}, reset: 1, list: [{name: a}], map: {kept: 2}}}
