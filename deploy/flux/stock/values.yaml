# Takes the place of a helm-controller that has Flux's default flags.
trustedNamespaces: ["*"]
flags:
  events-addr: http://notification-controller.flux-system.svc.cluster.local./
# Tenants' quotas and policies were not written with runner pods in mind.
runnerClasses:
  default:
    placement: System
