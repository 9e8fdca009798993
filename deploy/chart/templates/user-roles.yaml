{{- /* A scoped release that leaves the CRDs to another has nothing cluster-scoped. */}}
{{- if or .Values.crds.install (not .Values.namespaces) }}
{{- $view := list "get" "list" "watch" }}
{{- $edit := concat $view (list "create" "update" "patch" "delete" "deletecollection") }}
{{- $aggregate := dict "view" .Values.userRoles.aggregateToView "edit" .Values.userRoles.aggregateToEdit }}
{{- range $role, $verbs := dict "view" $view "edit" $edit }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "scanmill.globalName" $ }}:{{ $role }}
  labels: {{- include "scanmill.labels" $ | nindent 4 }}
    {{- if get $aggregate $role }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
    {{- end }}
rules:
  - apiGroups: [execution.securecodebox.io]
    resources: [scans, scheduledscans, scantypes, parsedefinitions, scancompletionhooks]
    verbs: [{{ join ", " $verbs }}]
  - apiGroups: [cascading.securecodebox.io]
    resources: [cascadingrules]
    verbs: [{{ join ", " $verbs }}]
  - apiGroups: [scanmill.dev]
    resources: [discoverypolicies, findingexceptions]
    verbs: [{{ join ", " $verbs }}]
  - apiGroups: [scanmill.dev]
    resources: [updaterequests, coveragereports, scanseries]
    verbs: [{{ join ", " $view }}]
{{- end }}
{{- end }}
