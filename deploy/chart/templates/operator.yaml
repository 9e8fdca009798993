apiVersion: apps/v1
kind: Deployment
metadata: {{- include "scanmill.operatorMetadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "scanmill.operatorLabels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "scanmill.operatorLabels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "scanmill.name" . }}
      {{- include "scanmill.podWithKeys" . | nindent 6 }}
      {{- with .Values.podSecurityContext }}
      securityContext: {{- toYaml . | nindent 8 }}
      {{- end }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- include "scanmill.operatorLabels" $ | nindent 14 }}
        {{- end }}
      containers:
        - name: operator
          {{- include "scanmill.container" . | nindent 10 }}
          args:
            - operator
            - --leader-elect
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- include "scanmill.env" . | trim | nindent 12 }}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 8081}
            - {name: renewal, containerPort: 8082}
            - {name: renewal-tls, containerPort: 8443}
            - {name: webhook, containerPort: 9443}
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: spool, mountPath: /tmp}
            {{- with include "scanmill.webhookCertDir" . }}
            - {name: webhook-tls, mountPath: {{ . }}, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: spool
          emptyDir:
            sizeLimit: {{ .Values.spoolSize }}
        {{- if include "scanmill.webhookCertDir" . }}
        - name: webhook-tls
          secret:
            secretName: {{ include "scanmill.webhookName" . }}-tls
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "scanmill.operatorMetadata" . | nindent 2 }}
spec:
  selector: {{- include "scanmill.operatorLabels" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics, appProtocol: http}
    - {name: renewal, port: 8082, targetPort: renewal, appProtocol: http}
    - {name: renewal-tls, port: 8443, targetPort: renewal-tls, appProtocol: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "scanmill.operatorMetadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "scanmill.operatorLabels" . | nindent 6 }}
