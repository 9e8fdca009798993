{{- if .Values.scanners.enabled }}
{{- if and .Values.namespaces (not .Values.clusterResources) }}
{{- fail "with namespaces, scanners.enabled needs clusterResources" }}
{{- end }}
{{- $annotations := dict "meta.helm.sh/release-name" .Release.Name "meta.helm.sh/release-namespace" .Release.Namespace }}
{{- /* Helm cannot make an object beside its CRD. So at first these are hooks, which the next upgrade adopts. */}}
{{- if not (.Capabilities.APIVersions.Has "execution.securecodebox.io/v1/ClusterScanType") }}
{{- $annotations = merge $annotations (dict "helm.sh/hook" "post-install,post-upgrade" "helm.sh/hook-weight" "1") }}
{{- end }}
{{- $labels := include "scanmill.labels" . | fromYaml | merge (dict "app.kubernetes.io/managed-by" .Release.Service) }}
{{- $files := .Values.scanners.privileged | ternary "files/scanners/{*,privileged/*}.yaml" "files/scanners/*.yaml" }}
{{- range $path, $_ := .Files.Glob $files }}
{{- $scanType := $.Files.Get $path | fromYaml }}
{{- $parser := $scanType.spec.extractResults.type }}
{{- range $kind, $it := dict "ClusterScanType" (list $scanType.metadata.name $scanType.spec) "ClusterParseDefinition" (list $parser (dict "builtin" $parser)) }}
---
apiVersion: execution.securecodebox.io/v1
kind: {{ $kind }}
metadata: {{- dict "name" (first $it) "labels" $labels "annotations" $annotations | toYaml | nindent 2 }}
spec: {{- last $it | toYaml | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
