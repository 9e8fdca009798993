{{/* The operator's environment. */}}
{{- define "scanmill.env" -}}
{{- if and .Values.namespaces .Values.excludeNamespaces }}
{{- fail "set namespaces or excludeNamespaces, not both" }}
{{- end }}
{{- $pullSecrets := list }}
{{- range .Values.scanPods.imagePullSecrets }}{{ $pullSecrets = append $pullSecrets .name }}{{ end }}
{{- $env := dict
  "LURKER_IMAGE" (include "scanmill.lurkerImage" .)
  "LURKER_PULL_POLICY" .Values.image.pullPolicy
  "LURKER_RESOURCES" (include "scanmill.lurkerResources" . | fromJson)
  "S3_URL_TEMPLATE" .Values.s3.urlTemplate
  "SCANMILL_CLUSTER_RESOURCES" .Values.clusterResources
  "SCANMILL_CONTAINER_SECURITY_CONTEXT" .Values.scanPods.securityContext
  "SCANMILL_DEFAULT_TTL" .Values.defaultTtl
  "SCANMILL_SERIES_RETENTION" .Values.seriesRetention
  "SCANMILL_EXCLUDE_NAMESPACES" (join "," .Values.excludeNamespaces)
  "SCANMILL_IMAGE" (include "scanmill.image" .)
  "SCANMILL_LOG_FORMAT" .Values.logFormat
  "SCANMILL_MEMORY_LIMIT" (dig "limits" "memory" "" (.Values.resources | default dict))
  "SCANMILL_NAMESPACES" (include "scanmill.namespaces" .)
  "SCANMILL_OPEN_ROLE" (include "scanmill.openRole" .)
  "SCANMILL_POD_SECURITY_CONTEXT" .Values.scanPods.podSecurityContext
  "SCANMILL_PULL_SECRETS" (join "," $pullSecrets)
  "SCANMILL_RENEWAL_URL" (printf "https://%s.%s.svc:8443" (include "scanmill.name" .) .Release.Namespace)
  "SCANMILL_REPLACE_STOCK_IMAGES" .Values.replaceStockImages
  "SCANMILL_SPOOL_SIZE" .Values.spoolSize
  "SCANMILL_TRUSTED_CA" .Values.trustedCa
  "SCANMILL_WEBHOOK_CERT_DIR" (include "scanmill.webhookCertDir" .)
  "SCANMILL_WEBHOOK_NAME" (include "scanmill.webhookName" .)
  "SSL_CERT_FILE" (empty .Values.trustedCa | ternary "" (printf "%s/ca-certificates.crt" (include "scanmill.trustFolder" .)))
}}
{{ include "scanmill.authorityKey" . }}
- name: SCANMILL_AUTHORITY_CERT
  valueFrom:
    secretKeyRef: {name: {{ include "scanmill.authorityName" . }}, key: ca.crt}
{{- $s3 := .Values.s3 }}
{{- if $s3.enabled }}
{{- $env = merge $env (dict
  "S3_AUTH_TYPE" $s3.authType
  "S3_BUCKET" (required "s3.enabled needs s3.bucket" $s3.bucket)
  "S3_ENDPOINT" (required "s3.enabled needs s3.endpoint" $s3.endpoint)
  "S3_REGION" $s3.region
  "S3_USE_SSL" (toString $s3.tls.enabled)
) }}
{{- if eq $s3.authType "access-secret-key" }}
{{- range $name, $key := dict "MINIO_ACCESS_KEY" $s3.secretAttributeNames.accesskey "MINIO_SECRET_KEY" $s3.secretAttributeNames.secretkey }}
- name: {{ $name }}
  valueFrom:
    secretKeyRef:
      name: {{ required "s3.authType access-secret-key needs s3.keySecret" $s3.keySecret | quote }}
      key: {{ $key | quote }}
{{- end }}
{{- end }}
{{- else if or $s3.endpoint $s3.bucket }}
{{- fail "s3.endpoint and s3.bucket need s3.enabled=true" }}
{{- else }}
{{- $_ := set $env "SCANMILL_STORE_URL" (printf "https://%s.%s.svc:9443" (include "scanmill.storeName" .) .Release.Namespace) }}
{{- $_ := set $env "SCANMILL_PLAIN_STORE_URL" (printf "http://%s.%s.svc:9000" (include "scanmill.storeName" .) .Release.Namespace) }}
{{ include "scanmill.storeKey" . }}
{{- end }}
{{- /* Server-side apply refuses a name that comes twice. */}}
{{- range .Values.extraEnv }}{{ $_ := unset $env .name }}{{ end }}
{{- range $name, $value := $env }}
{{- if and $value (eq $name "SCANMILL_MEMORY_LIMIT") }}
- name: {{ $name }}
  valueFrom:
    resourceFieldRef: {resource: limits.memory}
{{- else if $value }}
- name: {{ $name }}
  value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}
{{- end }}
{{- end }}
{{- with .Values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* Kubernetes takes `cpu: 1`, but the operator reads quantities only as strings. */}}
{{- define "scanmill.lurkerResources" -}}
{{- $resources := deepCopy (.Values.lurker.resources | default dict) }}
{{- range $amounts := $resources }}
{{- range $name, $amount := $amounts }}{{ $_ := set $amounts $name (toString $amount) }}{{ end }}
{{- end }}
{{- toJson $resources }}
{{- end }}
