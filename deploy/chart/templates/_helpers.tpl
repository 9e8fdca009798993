{{/* The operator's Deployment, Service and account. It leaves room for a suffix. */}}
{{- define "scanmill.name" -}}
{{- contains "scanmill" .Release.Name | ternary .Release.Name (print .Release.Name "-scanmill") | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{/* For objects outside the release's namespace, where releases of one name must not collide. */}}
{{- define "scanmill.globalName" -}}
{{ include "scanmill.name" . }}.{{ .Release.Namespace }}
{{- end }}

{{- define "scanmill.storeName" -}}
{{ include "scanmill.name" . }}-store
{{- end }}

{{/* Empty if there is no webhook. It reads cluster-scoped kinds, so a scoped release needs clusterResources. */}}
{{- define "scanmill.webhookName" -}}
{{- if and .Values.webhook.enabled (or .Values.clusterResources (not .Values.namespaces)) -}}
{{ include "scanmill.name" . }}-webhook
{{- end }}
{{- end }}

{{/* Where the operator finds cert-manager's files. Empty if it uses none. */}}
{{- define "scanmill.webhookCertDir" -}}
{{- if and (include "scanmill.webhookName" .) .Values.webhook.certManager.issuerRef }}/etc/scanmill/webhook{{ end }}
{{- end }}

{{- define "scanmill.labels" -}}
app.kubernetes.io/name: scanmill
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "scanmill.operatorLabels" -}}
{{ include "scanmill.labels" . }}
app.kubernetes.io/component: operator
{{- end }}

{{- define "scanmill.storeLabels" -}}
{{ include "scanmill.labels" . }}
app.kubernetes.io/component: store
{{- end }}

{{/* The name, namespace and labels of an object that belongs to the operator. */}}
{{- define "scanmill.operatorMetadata" -}}
name: {{ include "scanmill.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "scanmill.operatorLabels" . | nindent 2 }}
{{- end }}

{{- define "scanmill.storeMetadata" -}}
name: {{ include "scanmill.storeName" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "scanmill.storeLabels" . | nindent 2 }}
{{- end }}

{{- define "scanmill.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "scanmill.lurkerImage" -}}
{{- $image := .Values.lurker.image -}}
{{- /* A digest in the operator's tag is not the sidecar's. */ -}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion | splitList "@" | first -}}
{{ $image.repository | default (print .Values.image.repository "-lurker") }}:{{ $image.tag | default $tag }}
{{- end }}

{{/* The namespaces of a scoped install, between commas. Empty if it serves all. */}}
{{- define "scanmill.namespaces" -}}
{{- $names := list -}}
{{- range .Values.namespaces }}{{ $names = eq . "." | ternary $.Release.Namespace . | append $names }}{{ end -}}
{{- $names | uniq | join "," -}}
{{- end }}

{{/* What every container of the chart has. */}}
{{- define "scanmill.container" -}}
image: {{ include "scanmill.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext: {{- toYaml .Values.securityContext | nindent 2 }}
{{- end }}

{{/* For a container that makes a few requests and ends. */}}
{{- define "scanmill.briefResources" -}}
resources:
  requests: {cpu: 10m, memory: 32Mi}
  limits: {cpu: 500m, memory: 64Mi}
{{- end }}

{{/* What every pod of the chart has. */}}
{{- define "scanmill.pod" -}}
# A Service named s3 would otherwise set S3_PORT.
enableServiceLinks: false
{{- range $field, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- if $value }}
{{ dict $field $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "scanmill.authorityName" -}}
{{ include "scanmill.name" . }}-authority
{{- end }}

{{/* The Secret that the chart makes for the store's key. Empty if it makes none. */}}
{{- define "scanmill.ownStoreSecret" -}}
{{- if not (or .Values.s3.enabled .Values.store.existingSecret) }}{{ include "scanmill.storeName" . }}{{ end }}
{{- end }}

{{/* The Role that the operator tries to bind to everyone. Empty if there is none. */}}
{{- define "scanmill.openRole" -}}
{{- if has "system:authenticated" .Values.store.proxyGroups }}{{ include "scanmill.name" . }}-downloads{{ end }}
{{- end }}

{{/* What the operator's and the store's pods have. It ends with their init containers. */}}
{{- define "scanmill.podWithKeys" -}}
{{ include "scanmill.pod" . }}
# Whichever pod comes first makes the keys, so no rendering of the chart holds or changes them.
initContainers:
  - name: keys
    args:
      - keys
      - --authority={{ include "scanmill.authorityName" . }}
      {{- with include "scanmill.ownStoreSecret" . }}
      - --store={{ . }}
      {{- end }}
    {{- include "scanmill.container" . | nindent 4 }}
    {{- include "scanmill.briefResources" . | nindent 4 }}
{{- end }}

{{- define "scanmill.authorityKey" -}}
- name: SCANMILL_AUTHORITY_KEY
  valueFrom:
    secretKeyRef: {name: {{ include "scanmill.authorityName" . }}, key: key}
{{- end }}

{{- define "scanmill.storeKey" -}}
- name: SCANMILL_STORE_KEY
  valueFrom:
    secretKeyRef:
      name: {{ .Values.store.existingSecret | default (include "scanmill.storeName" .) | quote }}
      key: key
{{- end }}

{{/*
Grants `rules` to the operator through a Role in `namespace`, or a ClusterRole if there is none.
Takes a dict of `root`, `name`, `namespace` and `rules`, and optionally other `subjects`.
*/}}
{{- define "scanmill.grant" -}}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := dict "name" .name "labels" (include "scanmill.labels" .root | fromYaml) }}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
{{- $operator := dict "kind" "ServiceAccount" "name" (include "scanmill.name" .root) "namespace" .root.Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- trim .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name }}
subjects: {{- .subjects | default (list $operator) | toYaml | nindent 2 }}
{{- end }}

{{/* Grants `rules` in every namespace that the operator serves. Takes a dict of `root`, `name` and `rules`. */}}
{{- define "scanmill.grantInScope" -}}
{{- range include "scanmill.namespaces" .root | splitList "," }}
{{- include "scanmill.grant" (merge (dict "namespace" .) $) }}
{{- end }}
{{- end }}

{{/* Annotations of an object that outlives the release. */}}
{{- define "scanmill.keep" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Prune=false,Delete=false
{{- end }}

{{- define "scanmill.trustFolder" -}}/var/run/scanmill-trust{{- end }}

{{- /* Empty for an install that is limited to the objects of its namespaces. */}}
{{- define "scanmill.usesClusterResources" -}}
{{- if or .Values.clusterResources (not .Values.namespaces) }}true{{ end -}}
{{- end }}
