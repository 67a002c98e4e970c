apiVersion: v2
name: probe
description: A ConfigMap, and faults that need no pod
version: 1.0.0
appVersion: "7.1"
