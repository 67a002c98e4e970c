# Lets `images` rewrite the runner's image, which the manager reads from its environment.
images:
  - kind: Deployment
    path: spec/template/spec/containers/env/value
