---
# Source: scanmill/templates/operator.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: scanmill
  namespace: "scanmill-system"
  labels:
    app.kubernetes.io/name: scanmill
    app.kubernetes.io/instance: "scanmill"
    app.kubernetes.io/component: operator
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: scanmill
      app.kubernetes.io/instance: "scanmill"
      app.kubernetes.io/component: operator

---
# Source: scanmill/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: scanmill
  namespace: "scanmill-system"
  labels:
    app.kubernetes.io/name: scanmill
    app.kubernetes.io/instance: "scanmill"
    app.kubernetes.io/component: operator
---
# Source: scanmill/templates/store.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: scanmill-store
  namespace: "scanmill-system"
  labels:
    app.kubernetes.io/name: scanmill
    app.kubernetes.io/instance: "scanmill"
    app.kubernetes.io/component: store
---
# Source: scanmill/templates/discovery.yaml
# The operator keeps the key here with which it signs who wrote each discovery policy.
apiVersion: v1
kind: Secret
metadata:
  name: scanmill-webhook-authors
  namespace: "scanmill-system"
  labels:
    app.kubernetes.io/name: scanmill
    app.kubernetes.io/instance: "scanmill"
    app.kubernetes.io/component: operator
  # Without it, every policy would stop until someone adopts it.
  annotations: {helm.sh/resource-policy: keep}
---
# Source: scanmill/templates/keys.yaml
# The authority behind the operator's and the store's TLS. Empty here: the init container `keys` fills it.
apiVersion: v1
kind: Secret
metadata:
  name: scanmill-authority
  namespace: "scanmill-system"
  labels:
    app.kubernetes.io/name: scanmill
    app.kubernetes.io/instance: "scanmill"
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
---
# Source: scanmill/templates/store.yaml
# Empty here: the init container `keys` fills it.
apiVersion: v1
kind: Secret
metadata:
  name: scanmill-store
  namespace: "scanmill-system"
  labels:
    app.kubernetes.io/name: scanmill
    app.kubernetes.io/instance: "scanmill"
    app.kubernetes.io/component: store
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false

---
# Source: scanmill/templates/webhook.yaml
# The operator keeps its certificates here.
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: scanmill
    app.kubernetes.io/name: scanmill
  name: scanmill-webhook
  namespace: scanmill-system
---
# Source: scanmill/templates/store.yaml
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: scanmill-store
  namespace: "scanmill-system"
  labels:
    app.kubernetes.io/name: scanmill
    app.kubernetes.io/instance: "scanmill"
    app.kubernetes.io/component: store
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 10Gi
---
# Source: scanmill/templates/discovery.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: scanmill
    app.kubernetes.io/name: scanmill
  name: scanmill.scanmill-system:discovery
rules:
  - apiGroups: [scanmill.dev]
    resources: [discoverypolicies]
    verbs: [get, list, watch]
  - apiGroups: [scanmill.dev]
    resources: [updaterequests, coveragereports]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [scanmill.dev]
    resources: [discoverypolicies/status, updaterequests/status]
    verbs: [patch]
  - apiGroups: [execution.securecodebox.io]
    resources: [scheduledscans]
    verbs: [create, patch, delete]
  - apiGroups: [authorization.k8s.io]
    resources: [localsubjectaccessreviews]
    verbs: [create]
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch, patch]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch, patch]
  - apiGroups: [scanmill.dev]
    resources: [clusterdiscoverypolicies]
    verbs: [get, list, watch]
  - apiGroups: [scanmill.dev]
    resources: [clusterdiscoverypolicies/status]
    verbs: [patch]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
# Source: scanmill/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: scanmill
    app.kubernetes.io/name: scanmill
  name: scanmill.scanmill-system:scans
rules:
  - apiGroups: [execution.securecodebox.io]
    resources: [scans]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [execution.securecodebox.io]
    resources: [scans/status, scheduledscans/status]
    verbs: [get, patch]
  # Owner references that block deletion need this.
  - apiGroups: [execution.securecodebox.io]
    resources: [scans/finalizers, scheduledscans/finalizers]
    verbs: [update]
  - apiGroups: [execution.securecodebox.io]
    resources: [scheduledscans, scantypes, parsedefinitions, scancompletionhooks]
    verbs: [get, list, watch]
  - apiGroups: [cascading.securecodebox.io]
    resources: [cascadingrules]
    verbs: [list, watch]
  - apiGroups: [scanmill.dev]
    resources: [scanseries]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [scanmill.dev]
    resources: [findingexceptions]
    verbs: [list, watch]
  - apiGroups: [scanmill.dev]
    resources: [findingexceptions/status]
    verbs: [patch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch, delete]
  # The end of a scanner's log is kept with its Scan.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  # The accounts of scan pods. Without `escalate` and `bind`, they can get only rights listed here.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [create]
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [lurker, parser, scan-completion-hook]
    verbs: [get]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [create]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    resourceNames: [lurker, parser, scan-completion-hook]
    verbs: [get, update]
---
# Source: scanmill/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: scanmill
    app.kubernetes.io/name: scanmill
  name: scanmill.scanmill-system:cluster-resources
rules:
  - apiGroups: [execution.securecodebox.io]
    resources: [clusterscantypes, clusterparsedefinitions, clusterscancompletionhooks]
    verbs: [get, list, watch]
  - apiGroups: [scanmill.dev]
    resources: [scanpools, tolerationpolicies, clusterfindingexceptions]
    verbs: [list, watch]
  - apiGroups: [scanmill.dev]
    resources: [clusterfindingexceptions/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  # The keys that sign pods' tokens. Kubernetes shows them to every account, unless a cluster is hardened.
  - nonResourceURLs: [/openid/v1/jwks]
    verbs: [get]
  # Events about these kinds go to the namespace `default`.
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
# Source: scanmill/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scanmill.scanmill-system:edit
  labels:
    app.kubernetes.io/name: scanmill
    app.kubernetes.io/instance: "scanmill"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [execution.securecodebox.io]
    resources: [scans, scheduledscans, scantypes, parsedefinitions, scancompletionhooks]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [cascading.securecodebox.io]
    resources: [cascadingrules]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [scanmill.dev]
    resources: [discoverypolicies, findingexceptions]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [scanmill.dev]
    resources: [updaterequests, coveragereports, scanseries]
    verbs: [get, list, watch]
---
# Source: scanmill/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scanmill.scanmill-system:view
  labels:
    app.kubernetes.io/name: scanmill
    app.kubernetes.io/instance: "scanmill"
rules:
  - apiGroups: [execution.securecodebox.io]
    resources: [scans, scheduledscans, scantypes, parsedefinitions, scancompletionhooks]
    verbs: [get, list, watch]
  - apiGroups: [cascading.securecodebox.io]
    resources: [cascadingrules]
    verbs: [get, list, watch]
  - apiGroups: [scanmill.dev]
    resources: [discoverypolicies, findingexceptions]
    verbs: [get, list, watch]
  - apiGroups: [scanmill.dev]
    resources: [updaterequests, coveragereports, scanseries]
    verbs: [get, list, watch]

---
# Source: scanmill/templates/webhook.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: scanmill
    app.kubernetes.io/name: scanmill
  name: scanmill.scanmill-system:webhook
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [scanmill-webhook.scanmill-system]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
---
# Source: scanmill/templates/discovery.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: scanmill
    app.kubernetes.io/name: scanmill
  name: scanmill.scanmill-system:discovery
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: scanmill.scanmill-system:discovery
subjects:
  - kind: ServiceAccount
    name: scanmill
    namespace: scanmill-system
---
# Source: scanmill/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: scanmill
    app.kubernetes.io/name: scanmill
  name: scanmill.scanmill-system:scans
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: scanmill.scanmill-system:scans
subjects:
  - kind: ServiceAccount
    name: scanmill
    namespace: scanmill-system
---
# Source: scanmill/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: scanmill
    app.kubernetes.io/name: scanmill
  name: scanmill.scanmill-system:cluster-resources
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: scanmill.scanmill-system:cluster-resources
subjects:
  - kind: ServiceAccount
    name: scanmill
    namespace: scanmill-system

---
# Source: scanmill/templates/webhook.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: scanmill
    app.kubernetes.io/name: scanmill
  name: scanmill.scanmill-system:webhook
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: scanmill.scanmill-system:webhook
subjects:
  - kind: ServiceAccount
    name: scanmill
    namespace: scanmill-system
---
# Source: scanmill/templates/discovery.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: scanmill
    app.kubernetes.io/name: scanmill
  name: scanmill-webhook-authors
  namespace: scanmill-system
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [scanmill-webhook-authors]
    verbs: [get, update]
---
# Source: scanmill/templates/downloads.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: scanmill
    app.kubernetes.io/name: scanmill
  name: scanmill-downloads
  namespace: scanmill-system
rules:
  # Downloads and fresh links, from outside the cluster. Each still takes a signature or a proof from a Scan's status.
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames:
      - https:scanmill:8443
      - https:scanmill-store:9443
      - http:scanmill-store:9000
      - scanmill-store:9000
    verbs: [get]
---
# Source: scanmill/templates/downloads.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: scanmill
    app.kubernetes.io/name: scanmill
  name: scanmill-downloads-binder
  namespace: scanmill-system
rules:
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles]
    resourceNames: [scanmill-downloads]
    verbs: [get]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    verbs: [create]
---
# Source: scanmill/templates/keys.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: scanmill
    app.kubernetes.io/name: scanmill
  name: scanmill-keys
  namespace: scanmill-system
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: ["scanmill-authority","scanmill-store"]
    verbs: [get, patch]
---
# Source: scanmill/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: scanmill
    app.kubernetes.io/name: scanmill
  name: scanmill
  namespace: scanmill-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [e341d981.securecodebox.io]
    verbs: [get, list, watch, update]
  # The settings of cluster-scoped hooks.
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get]
---
# Source: scanmill/templates/webhook.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: scanmill
    app.kubernetes.io/name: scanmill
  name: scanmill-webhook
  namespace: scanmill-system
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [scanmill-webhook]
    verbs: [get, update]
---
# Source: scanmill/templates/discovery.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: scanmill
    app.kubernetes.io/name: scanmill
  name: scanmill-webhook-authors
  namespace: scanmill-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: scanmill-webhook-authors
subjects:
  - kind: ServiceAccount
    name: scanmill
    namespace: scanmill-system

---
# Source: scanmill/templates/downloads.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: scanmill
    app.kubernetes.io/name: scanmill
  name: scanmill-downloads
  namespace: scanmill-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: scanmill-downloads
subjects:
  - kind: ServiceAccount
    name: scanmill
    namespace: scanmill-system
---
# Source: scanmill/templates/downloads.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: scanmill
    app.kubernetes.io/name: scanmill
  name: scanmill-downloads-binder
  namespace: scanmill-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: scanmill-downloads-binder
subjects:
  - kind: ServiceAccount
    name: scanmill
    namespace: scanmill-system

---
# Source: scanmill/templates/keys.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: scanmill
    app.kubernetes.io/name: scanmill
  name: scanmill-keys
  namespace: scanmill-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: scanmill-keys
subjects:
  - kind: ServiceAccount
    name: scanmill
    namespace: scanmill-system
  - kind: ServiceAccount
    name: scanmill-store
    namespace: scanmill-system

---
# Source: scanmill/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: scanmill
    app.kubernetes.io/name: scanmill
  name: scanmill
  namespace: scanmill-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: scanmill
subjects:
  - kind: ServiceAccount
    name: scanmill
    namespace: scanmill-system
---
# Source: scanmill/templates/webhook.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: scanmill
    app.kubernetes.io/name: scanmill
  name: scanmill-webhook
  namespace: scanmill-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: scanmill-webhook
subjects:
  - kind: ServiceAccount
    name: scanmill
    namespace: scanmill-system

---
# Source: scanmill/templates/operator.yaml
apiVersion: v1
kind: Service
metadata:
  name: scanmill
  namespace: "scanmill-system"
  labels:
    app.kubernetes.io/name: scanmill
    app.kubernetes.io/instance: "scanmill"
    app.kubernetes.io/component: operator
spec:
  selector:
    app.kubernetes.io/name: scanmill
    app.kubernetes.io/instance: "scanmill"
    app.kubernetes.io/component: operator
  ports:
    - {name: metrics, port: 8080, targetPort: metrics, appProtocol: http}
    - {name: renewal, port: 8082, targetPort: renewal, appProtocol: http}
    - {name: renewal-tls, port: 8443, targetPort: renewal-tls, appProtocol: https}
---
# Source: scanmill/templates/store.yaml
apiVersion: v1
kind: Service
metadata:
  name: scanmill-store
  namespace: "scanmill-system"
  labels:
    app.kubernetes.io/name: scanmill
    app.kubernetes.io/instance: "scanmill"
    app.kubernetes.io/component: store
spec:
  selector:
    app.kubernetes.io/name: scanmill
    app.kubernetes.io/instance: "scanmill"
    app.kubernetes.io/component: store
  ports:
    - {name: http, port: 9000, targetPort: http}
    - {name: https, port: 9443, targetPort: https, appProtocol: https}
---
# Source: scanmill/templates/webhook.yaml
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: scanmill
    app.kubernetes.io/name: scanmill
  name: scanmill-webhook
  namespace: scanmill-system
spec:
  selector:
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: scanmill
    app.kubernetes.io/name: scanmill
  ports:
    - {name: webhook, port: 443, targetPort: webhook, appProtocol: https}
---
# Source: scanmill/templates/operator.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: scanmill
  namespace: "scanmill-system"
  labels:
    app.kubernetes.io/name: scanmill
    app.kubernetes.io/instance: "scanmill"
    app.kubernetes.io/component: operator
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: scanmill
      app.kubernetes.io/instance: "scanmill"
      app.kubernetes.io/component: operator
  template:
    metadata:
      labels:
        app.kubernetes.io/component: operator
        app.kubernetes.io/instance: scanmill
        app.kubernetes.io/name: scanmill
    spec:
      serviceAccountName: scanmill
      # A Service named s3 would otherwise set S3_PORT.
      enableServiceLinks: false
      # Whichever pod comes first makes the keys, so no rendering of the chart holds or changes them.
      initContainers:
        - name: keys
          args:
            - keys
            - --authority=scanmill-authority
            - --store=scanmill-store
          image: "localhost/scanmill:0.1.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            seccompProfile:
              type: RuntimeDefault
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {cpu: 500m, memory: 64Mi}
      securityContext:
        sysctls:
        - name: net.ipv4.ip_unprivileged_port_start
          value: "443"
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: scanmill
              app.kubernetes.io/instance: "scanmill"
              app.kubernetes.io/component: operator
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: scanmill
              app.kubernetes.io/instance: "scanmill"
              app.kubernetes.io/component: operator
      containers:
        - name: operator
          image: "localhost/scanmill:0.1.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            seccompProfile:
              type: RuntimeDefault
          args:
            - operator
            - --leader-elect
            # The only two ports on which a private GKE control plane reaches pods.
            - --renewal-tls-bind-address=:443
            - --webhook-bind-address=:10250
          env:
            - name: SCANMILL_AUTHORITY_KEY
              valueFrom:
                secretKeyRef: {name: scanmill-authority, key: key}
            - name: SCANMILL_AUTHORITY_CERT
              valueFrom:
                secretKeyRef: {name: scanmill-authority, key: ca.crt}
            - name: SCANMILL_STORE_KEY
              valueFrom:
                secretKeyRef:
                  name: "scanmill-store"
                  key: key
            - name: LURKER_IMAGE
              value: "localhost/scanmill-lurker:0.1.0"
            - name: LURKER_PULL_POLICY
              value: "IfNotPresent"
            - name: SCANMILL_IMAGE
              value: "localhost/scanmill:0.1.0"
            - name: SCANMILL_LOG_FORMAT
              value: "text"
            - name: SCANMILL_MEMORY_LIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory}
            - name: SCANMILL_OPEN_ROLE
              value: "scanmill-downloads"
            - name: SCANMILL_PLAIN_STORE_URL
              value: "http://scanmill-store.scanmill-system.svc:9000"
            - name: SCANMILL_RENEWAL_URL
              value: "https://scanmill.scanmill-system.svc:8443"
            - name: SCANMILL_SPOOL_SIZE
              value: "2Gi"
            - name: SCANMILL_STORE_URL
              value: "https://scanmill-store.scanmill-system.svc:9443"
            - name: SCANMILL_WEBHOOK_NAME
              value: "scanmill-webhook"
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 8081}
            - {name: renewal, containerPort: 8082}
            - {name: renewal-tls, containerPort: 443}
            - {name: webhook, containerPort: 10250}
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            limits:
              cpu: 4
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 128Mi
          volumeMounts:
            - {name: spool, mountPath: /tmp}
      volumes:
        - name: spool
          emptyDir:
            sizeLimit: 2Gi
---
# Source: scanmill/templates/store.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: scanmill-store
  namespace: "scanmill-system"
  labels:
    app.kubernetes.io/name: scanmill
    app.kubernetes.io/instance: "scanmill"
    app.kubernetes.io/component: store
spec:
  # One writer for each volume.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      app.kubernetes.io/name: scanmill
      app.kubernetes.io/instance: "scanmill"
      app.kubernetes.io/component: store
  template:
    metadata:
      labels:
        app.kubernetes.io/component: store
        app.kubernetes.io/instance: scanmill
        app.kubernetes.io/name: scanmill
    spec:
      serviceAccountName: scanmill-store
      # A Service named s3 would otherwise set S3_PORT.
      enableServiceLinks: false
      # Whichever pod comes first makes the keys, so no rendering of the chart holds or changes them.
      initContainers:
        - name: keys
          args:
            - keys
            - --authority=scanmill-authority
            - --store=scanmill-store
          image: "localhost/scanmill:0.1.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            seccompProfile:
              type: RuntimeDefault
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {cpu: 500m, memory: 64Mi}
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: store
          image: "localhost/scanmill:0.1.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            seccompProfile:
              type: RuntimeDefault
          args:
            - store
            - --dir=/data
            - --tls-host=scanmill-store.scanmill-system.svc
            - --tls-listen=:10250
            - --max-file-size=2Gi
            - --log-format=text
          env:
            - name: SCANMILL_STORE_KEY
              valueFrom:
                secretKeyRef:
                  name: "scanmill-store"
                  key: key
            - name: SCANMILL_AUTHORITY_KEY
              valueFrom:
                secretKeyRef: {name: scanmill-authority, key: key}
            - name: SCANMILL_STORE_MEMORY_LIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory}
          ports:
            - {name: http, containerPort: 9000}
            - {name: https, containerPort: 10250}
          # Not /healthz: a store that cannot write must still be read, and have files deleted.
          readinessProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /livez, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            limits:
              cpu: 2
              memory: 256Mi
            requests:
              cpu: 50m
              memory: 32Mi
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: "scanmill-store"
---
# Source: scanmill/templates/webhook.yaml
# The operator fills in the webhooks and their CA bundle, so an upgrade leaves both alone.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: scanmill-webhook.scanmill-system
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: scanmill
    app.kubernetes.io/name: scanmill
---
# Source: scanmill/templates/webhook.yaml
# The operator fills in the webhooks and their CA bundle, so an upgrade leaves both alone.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: scanmill-webhook.scanmill-system
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: scanmill
    app.kubernetes.io/name: scanmill
