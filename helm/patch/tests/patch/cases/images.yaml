- images:
  - {name: nginx, newTag: "1.0"}
  - {name: 'localhost:5000/app', newName: example.com/app}
  - {name: redis, digest: 'sha256:bbbb'}
  - {name: both, newName: renamed, newTag: v2, digest: 'sha256:bbbb'}
  - {name: 'quay.io/.*', newTag: all}
  - {name: renamed, newName: twice}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    spec:
      initContainers:
      volumes: [{name: a, image: {reference: 'redis:7'}}, {name: b}]
      containers:
      - {name: a, image: nginx}
      - {name: b, image: 'nginx:old@sha256:aaaa'}
      - {name: c, image: 'nginx-other:old'}
      - {name: d, image: 'docker.io/nginx:old'}
      - {name: e, image: 'localhost:5000/app:old@sha256:aaaa'}
      - {name: f, image: 'localhost:5000/app'}
      - {name: g, image: 'redis:7'}
      - {name: h, image: 'both@sha256:aaaa'}
      - {name: i, image: 'quay.io/a/b:old'}
      - {name: j, image: 'nginx@sha512:aaaa'}
      - {name: k}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: web}
spec:
  image: nginx
  volumes: null
  deep: [{initContainers: [{image: nginx}], ephemeralContainers: [{image: nginx}]}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: web}
spec: {containers: [{image: nginx}]}
