# docs/configuration.md describes each value.

image:
  repository: localhost/scanmill
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

namespaces: []
excludeNamespaces: []
clusterResources: false

scanners:
  enabled: false
  privileged: false

trustedCa: ""
replaceStockImages: false
defaultTtl: ""
seriesRetention: ""
logFormat: text
extraArgs: []
extraEnv: []

lurker:
  image:
    repository: ""
    tag: ""
  resources: {}

scanPods:
  imagePullSecrets: []
  securityContext: {}
  podSecurityContext: {}

store:
  existingSecret: ""
  existingClaim: ""
  size: 10Gi
  storageClass: ""
  maxFileSize: 2Gi
  proxyGroups: [system:authenticated]
  resources:
    requests: {cpu: 50m, memory: 32Mi}
    limits: {cpu: 2, memory: 256Mi}
  podSecurityContext:
    fsGroupChangePolicy: OnRootMismatch

s3:
  enabled: false
  endpoint: ""
  bucket: ""
  region: ""
  tls:
    enabled: true
  authType: access-secret-key
  keySecret: ""
  secretAttributeNames:
    accesskey: accesskey
    secretkey: secretkey
  urlTemplate: ""

discovery:
  enabled: true
  annotateTargets: true
  extraRules: []

webhook:
  enabled: true
  certManager:
    issuerRef: {}

replicas: 2
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {cpu: 4, memory: 1Gi}
spoolSize: 2Gi
serviceAccount:
  annotations: {}
podSecurityContext: {}
extraVolumes: []
extraVolumeMounts: []

securityContext:
  runAsNonRoot: true
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities:
    drop: [ALL]
  seccompProfile:
    type: RuntimeDefault
podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}

crds:
  install: true

userRoles:
  aggregateToView: false
  aggregateToEdit: true

metrics:
  labels: {}
  serviceMonitor:
    enabled: false
  prometheusRule:
    enabled: false
  dashboard:
    enabled: false
