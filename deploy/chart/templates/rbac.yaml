{{- define "scanmill.rules.scans" }}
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
{{- end }}

{{- define "scanmill.rules.cluster" }}
- apiGroups: [execution.securecodebox.io]
  resources: [clusterscantypes, clusterparsedefinitions, clusterscancompletionhooks]
  verbs: [get, list, watch]
- apiGroups: [scanmill.dev]
  resources: [scanpools, tolerationpolicies, clusterfindingexceptions]
  verbs: [list, watch]
{{- if not .Values.namespaces }}
- apiGroups: [scanmill.dev]
  resources: [clusterfindingexceptions/status]
  verbs: [patch]
{{- end }}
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
{{- end }}

{{- define "scanmill.rules.own" }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [e341d981.securecodebox.io]
  verbs: [get, list, watch, update]
{{- if include "scanmill.usesClusterResources" $ }}
# The settings of cluster-scoped hooks.
- apiGroups: [""]
  resources: [secrets, configmaps]
  verbs: [get]
{{- end }}
{{- end -}}

apiVersion: v1
kind: ServiceAccount
metadata: {{- include "scanmill.operatorMetadata" . | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- $global := include "scanmill.globalName" . }}
{{- include "scanmill.grant" (dict "root" . "name" (include "scanmill.name" .) "namespace" .Release.Namespace "rules" (include "scanmill.rules.own" .)) }}
{{- include "scanmill.grantInScope" (dict "root" . "name" (print $global ":scans") "rules" (include "scanmill.rules.scans" .)) }}
{{- if include "scanmill.usesClusterResources" $ }}
{{- include "scanmill.grant" (dict "root" . "name" (print $global ":cluster-resources") "rules" (include "scanmill.rules.cluster" .)) }}
{{- end }}
