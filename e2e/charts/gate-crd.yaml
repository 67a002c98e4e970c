# An object that is not ready until a test says so, by setting status.observedGeneration.
# Each change to its spec closes it again. It holds a release in its wait, with no pod.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gates.e2e.pinnace.dev
spec:
  group: e2e.pinnace.dev
  scope: Namespaced
  names: {kind: Gate, plural: gates}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              default: {observedGeneration: -1}
              properties:
                observedGeneration: {type: integer}
