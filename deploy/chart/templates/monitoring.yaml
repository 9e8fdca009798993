{{- define "scanmill.monitoringMetadata" -}}
{{ include "scanmill.operatorMetadata" . }}
{{- with .Values.metrics.labels }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}

{{- if .Values.metrics.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "scanmill.monitoringMetadata" . | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "scanmill.operatorLabels" . | nindent 6 }}
  endpoints:
    - port: metrics
{{- end }}

{{- if .Values.metrics.prometheusRule.enabled }}
{{- $selector := printf "job=%q,namespace=%q" (include "scanmill.name" .) .Release.Namespace }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "scanmill.monitoringMetadata" . | nindent 2 }}
spec: {{- .Files.Get "files/alerts.yaml" | replace `job="scanmill"` $selector | fromYaml | toYaml | nindent 2 }}
{{- end }}

{{- if .Values.metrics.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "scanmill.monitoringMetadata" . | nindent 2 }}
    grafana_dashboard: "1"
data: {{- (.Files.Glob "files/dashboard.json").AsConfig | nindent 2 }}
{{- end }}
