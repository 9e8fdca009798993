{{- if (.Values.scanners).enabled }}
{{- if not (include "scanmill.usesClusterResources" $) }}
{{- fail "with namespaces, scanners.enabled needs clusterResources" }}
{{- end }}
{{- $annotations := dict "meta.helm.sh/release-name" .Release.Name "meta.helm.sh/release-namespace" .Release.Namespace }}
{{- /* Helm cannot make an object beside its CRD. So at first these are hooks, which the next upgrade adopts. */}}
{{- if not (.Capabilities.APIVersions.Has "execution.securecodebox.io/v1/ClusterScanType") }}
{{- $annotations = merge $annotations (dict "helm.sh/hook" "post-install,post-upgrade" "helm.sh/hook-weight" "1") }}
{{- end }}
{{- $labels := include "scanmill.labels" . | fromYaml | merge (dict "app.kubernetes.io/managed-by" .Release.Service) }}
{{- $files := empty .Values.scanners.privileged | ternary "files/scanners/*.yaml" "files/scanners/{*,privileged/*}.yaml" }}
{{- /* Without the hook, a cluster-wide Scan would start none of the follow-ups that it asks for. */}}
{{- $objects := list (list "ClusterScanCompletionHook" "cascading-scans" (dict "type" "ReadOnly" "builtin" "cascading-scans")) }}
{{- range $path, $_ := .Files.Glob $files }}
{{- $scanType := $.Files.Get $path | fromYaml }}
{{- $parser := $scanType.spec.extractResults.type }}
{{- $objects = append $objects (list "ClusterScanType" $scanType.metadata.name $scanType.spec) }}
{{- $objects = append $objects (list "ClusterParseDefinition" $parser (dict "builtin" $parser)) }}
{{- end }}
{{- range $objects }}
---
apiVersion: execution.securecodebox.io/v1
kind: {{ index . 0 }}
metadata: {{- dict "name" (index . 1) "labels" $labels "annotations" $annotations | toYaml | nindent 2 }}
spec: {{- index . 2 | toYaml | nindent 2 }}
{{- end }}
{{- end }}
