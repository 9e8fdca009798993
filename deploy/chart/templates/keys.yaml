{{- define "scanmill.rules.keys" }}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: {{ list (include "scanmill.authorityName" .) (include "scanmill.ownStoreSecret" .) | compact | toJson }}
  verbs: [get, patch]
{{- end -}}

# The authority behind the operator's and the store's TLS. Empty here: the init container `keys` fills it.
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "scanmill.authorityName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "scanmill.labels" . | nindent 4 }}
  annotations: {{- include "scanmill.keep" . | nindent 4 }}
{{- $subjects := list }}
{{- range list (include "scanmill.name" .) (.Values.s3.enabled | ternary "" (include "scanmill.storeName" .)) | compact }}
{{- $subjects = append $subjects (dict "kind" "ServiceAccount" "name" . "namespace" $.Release.Namespace) }}
{{- end }}
{{- include "scanmill.grant" (dict "root" . "name" (print (include "scanmill.name" .) "-keys") "namespace" .Release.Namespace "subjects" $subjects "rules" (include "scanmill.rules.keys" .)) }}
