apiVersion: v2
name: scanmill
description: Runs security scanners on Kubernetes. A drop-in replacement for OWASP secureCodeBox's operator
type: application
version: 0.1.0
appVersion: 0.1.0
# Scanner pods use native sidecars.
kubeVersion: ">=1.29.0-0"
