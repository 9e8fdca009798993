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
        {{- with .Values.trustedCa }}
        - name: trust
          {{- include "scanmill.container" $ | replace (include "scanmill.image" $) (include "scanmill.lurkerImage" $) | nindent 10 }}
          {{- include "scanmill.briefResources" $ | nindent 10 }}
          args: [--bundle={{ include "scanmill.trustFolder" $ }}/ca-certificates.crt]
          env:
            - {name: SCANMILL_TRUSTED_CA, value: {{ quote . }}}
          volumeMounts:
            - {name: trust, mountPath: {{ include "scanmill.trustFolder" $ }}}
        {{- end }}
      {{- /* For port 443. Pod Security counts this setting as safe. */}}
      {{- $lowPorts := dict "name" "net.ipv4.ip_unprivileged_port_start" "value" "443" }}
      {{- $security := deepCopy (.Values.podSecurityContext | default dict) }}
      {{- if not (toJson $security.sysctls | contains $lowPorts.name) }}
      {{- $_ := set $security "sysctls" (append ($security.sysctls | default list) $lowPorts) }}
      {{- end }}
      securityContext: {{- toYaml $security | nindent 8 }}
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
            # The only two ports on which a private GKE control plane reaches pods.
            - --renewal-tls-bind-address=:443
            - --webhook-bind-address=:10250
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- include "scanmill.env" . | trim | nindent 12 }}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 8081}
            - {name: renewal, containerPort: 8082}
            - {name: renewal-tls, containerPort: 443}
            - {name: webhook, containerPort: 10250}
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
            {{- if .Values.trustedCa }}
            - {name: trust, mountPath: {{ include "scanmill.trustFolder" $ }}, readOnly: true}
            {{- end }}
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
        {{- if .Values.trustedCa }}
        - {name: trust, emptyDir: {}}
        {{- end }}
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
