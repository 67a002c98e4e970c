//! CEL expressions over Kubernetes objects.
