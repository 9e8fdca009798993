{{- with $name := include "scanmill.webhookName" . -}}
{{- $labels := include "scanmill.labels" $ | fromYaml | merge (dict "app.kubernetes.io/component" "install") -}}
# The Service routes to a replica only a moment after that is ready. Until then, a Scan would be refused.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
  annotations:
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  activeDeadlineSeconds: 900
  # Helm does not remove a hook that failed when the release is uninstalled.
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      {{- /* A mesh's sidecar would keep the Job from ending. */}}
      labels: {{- merge (dict "sidecar.istio.io/inject" "false") $labels $.Values.podLabels | toYaml | nindent 8 }}
      annotations: {{- merge (dict "linkerd.io/inject" "disabled") $.Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      restartPolicy: OnFailure
      serviceAccountName: {{ include "scanmill.name" $ }}
      {{- include "scanmill.pod" $ | nindent 6 }}
      {{- with $.Values.podSecurityContext }}
      securityContext: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: await-webhook
          args:
            - await-webhook
            - {{ include "scanmill.namespaces" $ | splitList "," | first | default $.Release.Namespace | quote }}
          {{- include "scanmill.container" $ | nindent 10 }}
          {{- include "scanmill.briefResources" $ | nindent 10 }}
{{- end }}
