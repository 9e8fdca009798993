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
{{- if not .Values.s3.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "scanmill.storeMetadata" . | nindent 2 }}
  {{- with .Values.metrics.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {{- include "scanmill.storeLabels" . | nindent 6 }}
  endpoints:
    - port: http
{{- end }}
{{- end }}

{{- if .Values.metrics.prometheusRule.enabled }}
{{- $selector := printf "job=%q,namespace=%q" (include "scanmill.name" .) .Release.Namespace }}
{{- $store := printf "job=%q,namespace=%q" (include "scanmill.storeName" .) .Release.Namespace }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "scanmill.monitoringMetadata" . | nindent 2 }}
spec: {{- .Files.Get "files/alerts.yaml" | replace `job="scanmill-store"` $store | replace `job="scanmill"` $selector | fromYaml | toYaml | nindent 2 }}
{{- end }}

{{- if .Values.metrics.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "scanmill.monitoringMetadata" . | nindent 2 }}
    grafana_dashboard: "1"
data: {{- (.Files.Glob "files/dashboard.json").AsConfig | nindent 2 }}
{{- end }}
