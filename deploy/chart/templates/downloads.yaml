{{- define "scanmill.rules.downloads" }}
# Downloads and fresh links, from outside the cluster. Each still takes a signature or a proof from a Scan's status.
- apiGroups: [""]
  resources: [services/proxy]
  resourceNames:
    - https:{{ include "scanmill.name" . }}:8443
    {{- if not .Values.s3.enabled }}
    {{- $store := include "scanmill.storeName" . }}
    - https:{{ $store }}:9443
    - http:{{ $store }}:9000
    - {{ $store }}:9000
    {{- end }}
  verbs: [get]
{{- end }}

{{- if .Values.store.proxyGroups }}
{{- $subjects := list }}
{{- range .Values.store.proxyGroups }}
{{- $subjects = append $subjects (dict "apiGroup" "rbac.authorization.k8s.io" "kind" "Group" "name" .) }}
{{- end }}
{{- include "scanmill.grant" (dict "root" . "name" (print (include "scanmill.storeName" .) "-proxy") "namespace" .Release.Namespace "subjects" $subjects "rules" (include "scanmill.rules.downloads" .)) }}
{{- end }}
