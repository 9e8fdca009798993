{{- define "scanmill.rules.webhook" }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  resourceNames: [{{ include "scanmill.webhookName" . }}.{{ .Release.Namespace }}]
  verbs: [get, update]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
{{- end }}

{{- define "scanmill.rules.certificates" }}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ include "scanmill.webhookName" . }}]
  verbs: [get, update]
{{- end }}

{{- with $name := include "scanmill.webhookName" . }}
{{- $namespace := $.Release.Namespace }}
{{- $labels := include "scanmill.operatorLabels" $ | fromYaml }}
{{- $metadata := dict "name" $name "namespace" $namespace "labels" $labels | toYaml | nindent 2 -}}
apiVersion: v1
kind: Service
metadata: {{- $metadata }}
spec:
  selector: {{- toYaml $labels | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook, appProtocol: https}
{{- range list "Mutating" "Validating" }}
---
# The operator fills in the webhooks and their CA bundle, so an upgrade leaves both alone.
apiVersion: admissionregistration.k8s.io/v1
kind: {{ . }}WebhookConfiguration
metadata:
  name: {{ $name }}.{{ $namespace }}
  labels: {{- toYaml $labels | nindent 4 }}
{{- end }}
{{- include "scanmill.grant" (dict "root" $ "name" (print (include "scanmill.globalName" $) ":webhook") "rules" (include "scanmill.rules.webhook" $)) }}
---
{{- with $.Values.webhook.certManager.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- $metadata }}
spec:
  secretName: {{ $name }}-tls
  dnsNames: [{{ $name }}.{{ $namespace }}.svc]
  issuerRef: {{- toYaml . | nindent 4 }}
{{- else }}
# The operator keeps its certificates here.
apiVersion: v1
kind: Secret
metadata: {{- $metadata }}
{{- include "scanmill.grant" (dict "root" $ "name" $name "namespace" $namespace "rules" (include "scanmill.rules.certificates" $)) }}
{{- end }}
{{- end }}
