{{- /* Helm never upgrades a chart's crds/ folder, so these are templates. Deleting a CRD would delete every Scan. */}}
{{- if .Values.crds.install }}
{{- $keep := printf "\nmetadata:\n  annotations:%s\n" (include "scanmill.keep" . | nindent 4) }}
{{ .Files.Get "files/crds.yaml" | required "files/crds.yaml is missing" | replace "\nmetadata:\n" $keep }}
{{- end }}
