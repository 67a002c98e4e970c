apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: hello
  namespace: demo
spec:
  interval: 10m
  timeout: 2m
  serviceAccountName: deployer
  chartRef:
    kind: ExternalArtifact
    name: hello
  test:
    enable: true
  driftDetection:
    mode: enabled
  values:
    greeting: Hello from Pinnace
