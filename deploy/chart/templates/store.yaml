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
      {{- include "scanmill.podWithKeys" . | nindent 6 }}
      {{- /* OpenShift assigns a group of its own, and refuses any other. */}}
      {{- $group := .Capabilities.APIVersions.Has "security.openshift.io/v1" | ternary dict (dict "fsGroup" 65532) }}
      securityContext: {{- mergeOverwrite $group (.Values.store.podSecurityContext | default dict) | toYaml | nindent 8 }}
      containers:
        - name: store
          {{- include "scanmill.container" . | nindent 10 }}
          args:
            - store
            - --dir=/data
            - --tls-host={{ $name }}.{{ .Release.Namespace }}.svc
            - --tls-listen=:10250
            - --max-file-size={{ .Values.store.maxFileSize }}
            - --log-format={{ .Values.logFormat }}
          env: {{- include "scanmill.storeKey" . | nindent 12 }}
            {{- include "scanmill.authorityKey" . | nindent 12 }}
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
    - {name: https, port: 9443, targetPort: https, appProtocol: https}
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
# Empty here: the init container `keys` fills it.
apiVersion: v1
kind: Secret
metadata: {{- include "scanmill.storeMetadata" . | nindent 2 }}
  annotations: {{- include "scanmill.keep" . | nindent 4 }}
{{- end }}
{{- end }}
