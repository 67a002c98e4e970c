apiVersion: v2
name: pinnace
description: Reconciles Flux HelmReleases in runner pods, in place of helm-controller
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [flux, gitops, helm]
