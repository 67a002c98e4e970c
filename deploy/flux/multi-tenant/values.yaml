# Takes the place of a helm-controller under Flux's multi-tenancy lockdown.
trustedNamespaces: []
flags:
  events-addr: http://notification-controller.flux-system.svc.cluster.local./
runnerClasses:
  default:
    placement: System
