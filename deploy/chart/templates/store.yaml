{{- if not .Values.s3.enabled -}}
{{- $name := include "scanmill.storeName" . -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "scanmill.storeMetadata" . | nindent 2 }}
spec:
  # One writer for each volume.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "scanmill.storeLabels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "scanmill.storeLabels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "scanmill.podWithStoreKey" . | nindent 6 }}
      {{- with .Values.store.podSecurityContext }}
      securityContext: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: store
          {{- include "scanmill.container" . | nindent 10 }}
          args:
            - store
            - --dir=/data
            - --max-file-size={{ .Values.store.maxFileSize }}
            - --log-format={{ .Values.logFormat }}
          env: {{- include "scanmill.storeKey" . | nindent 12 }}
            - name: SCANMILL_STORE_MEMORY_LIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory}
          ports:
            - {name: http, containerPort: 9000}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml .Values.store.resources | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: {{ .Values.store.existingClaim | default $name | quote }}
---
apiVersion: v1
kind: Service
metadata: {{- include "scanmill.storeMetadata" . | nindent 2 }}
spec:
  selector: {{- include "scanmill.storeLabels" . | nindent 4 }}
  ports:
    - {name: http, port: 9000, targetPort: http}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "scanmill.storeMetadata" . | nindent 2 }}
{{- if not .Values.store.existingClaim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{- include "scanmill.storeMetadata" . | nindent 2 }}
  annotations: {{- include "scanmill.keep" . | nindent 4 }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.store.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ .Values.store.size }}
{{- end }}
{{- if not .Values.store.existingSecret }}
---
# Empty here: the init container store-key fills it.
apiVersion: v1
kind: Secret
metadata: {{- include "scanmill.storeMetadata" . | nindent 2 }}
  annotations: {{- include "scanmill.keep" . | nindent 4 }}
{{- $subjects := list }}
{{- range list (include "scanmill.name" .) $name }}
{{- $subjects = append $subjects (dict "kind" "ServiceAccount" "name" . "namespace" $.Release.Namespace) }}
{{- end }}
{{- include "scanmill.grant" (dict "root" . "name" (print $name "-key") "namespace" .Release.Namespace "subjects" $subjects "rules" (include "scanmill.rules.storeKey" $name)) }}
{{- end }}
{{- if .Values.store.proxyGroups }}
{{- $subjects := list }}
{{- range .Values.store.proxyGroups }}
{{- $subjects = append $subjects (dict "apiGroup" "rbac.authorization.k8s.io" "kind" "Group" "name" .) }}
{{- end }}
{{- include "scanmill.grant" (dict "root" . "name" (print $name "-proxy") "namespace" .Release.Namespace "subjects" $subjects "rules" (include "scanmill.rules.storeProxy" $name)) }}
{{- end }}
{{- end }}

{{- define "scanmill.rules.storeKey" }}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ . }}]
  verbs: [get, patch]
{{- end }}

{{- define "scanmill.rules.storeProxy" }}
# Downloads from outside the cluster. The store still wants a signature on each.
- apiGroups: [""]
  resources: [services/proxy]
  resourceNames: ["{{ . }}:9000", "http:{{ . }}:9000"]
  verbs: [get]
{{- end }}
