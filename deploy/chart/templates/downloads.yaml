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

{{- define "scanmill.rules.openRole" }}
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles]
  resourceNames: [{{ include "scanmill.openRole" . }}]
  verbs: [get]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [rolebindings]
  verbs: [create]
{{- end }}

{{- /* Hardened clusters refuse a binding to everyone, so the operator tries it. It can give only rights that it has. */}}
{{- with include "scanmill.openRole" . }}
{{- include "scanmill.grant" (dict "root" $ "name" . "namespace" $.Release.Namespace "rules" (include "scanmill.rules.downloads" $)) }}
{{- include "scanmill.grant" (dict "root" $ "name" (print . "-binder") "namespace" $.Release.Namespace "rules" (include "scanmill.rules.openRole" $)) }}
{{- end }}

{{- $groups := without (.Values.store.proxyGroups | default list) "system:authenticated" }}
{{- if $groups }}
{{- $subjects := list }}
{{- range $groups }}
{{- $subjects = append $subjects (dict "apiGroup" "rbac.authorization.k8s.io" "kind" "Group" "name" .) }}
{{- end }}
{{- include "scanmill.grant" (dict "root" . "name" (print (include "scanmill.storeName" .) "-proxy") "namespace" .Release.Namespace "subjects" $subjects "rules" (include "scanmill.rules.downloads" .)) }}
{{- end }}
