//! Kustomize post-rendering and Kubernetes merge patches.
