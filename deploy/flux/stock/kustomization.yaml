apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - ../../common
  - pinnace.yaml
replicas:
  - name: helm-controller
    count: 0
