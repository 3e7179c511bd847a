apiVersion: v2
name: schedrift
description: Holds a Kubernetes scheduler's cache against the live cluster and exports the drift
type: application
version: 0.2.0
appVersion: 0.2.0
keywords: [prometheus, exporter, scheduler, volcano, karpenter]
