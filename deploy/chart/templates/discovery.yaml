{{- define "scanmill.rules.discovery" }}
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
{{- $verbs := .Values.discovery.annotateTargets | ternary "[list, watch, patch]" "[list, watch]" }}
- apiGroups: [""]
  resources: [services]
  verbs: {{ $verbs }}
- apiGroups: [networking.k8s.io]
  resources: [ingresses]
  verbs: {{ $verbs }}
{{- if not .Values.namespaces }}
- apiGroups: [""]
  resources: [nodes]
  verbs: {{ $verbs }}
- apiGroups: [scanmill.dev]
  resources: [clusterdiscoverypolicies]
  verbs: [get, list, watch]
- apiGroups: [scanmill.dev]
  resources: [clusterdiscoverypolicies/status]
  verbs: [patch]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
{{- end }}
{{- with .Values.discovery.extraRules }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "scanmill.rules.authors" }}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ include "scanmill.webhookName" . }}-authors]
  verbs: [get, update]
{{- end }}

{{- if .Values.discovery.enabled }}
{{- include "scanmill.grantInScope" (dict "root" . "name" (print (include "scanmill.globalName" .) ":discovery") "rules" (include "scanmill.rules.discovery" .)) }}
{{- with include "scanmill.webhookName" . }}
---
# The operator keeps the key here with which it signs who wrote each discovery policy.
apiVersion: v1
kind: Secret
metadata:
  name: {{ . }}-authors
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "scanmill.operatorLabels" $ | nindent 4 }}
  # Without it, every policy would stop until someone adopts it.
  annotations: {helm.sh/resource-policy: keep}
{{- include "scanmill.grant" (dict "root" $ "name" (print . "-authors") "namespace" $.Release.Namespace "rules" (include "scanmill.rules.authors" $)) }}
{{- end }}
{{- end }}
