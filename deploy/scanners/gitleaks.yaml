# parameters: [git, PATH] or [dir, PATH], with the code on a volume that an init container fills
# Leaks are findings, not a failure. The secrets themselves are left out of the report.
apiVersion: execution.securecodebox.io/v1
kind: ScanType
metadata:
  name: gitleaks
spec:
  extractResults:
    type: gitleaks-json
    location: /home/securecodebox/gitleaks-results.json
  jobTemplate:
    spec:
      backoffLimit: 1
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            runAsGroup: 1000
            seccompProfile:
              type: RuntimeDefault
          containers:
            - name: gitleaks
              image: ghcr.io/gitleaks/gitleaks:v8.30.1
              command:
                - gitleaks
                - --no-banner
                - --exit-code=0
                - --redact=100
                - --report-format=json
                - --report-path=/home/securecodebox/gitleaks-results.json
              env:
                - name: HOME
                  value: /tmp
                - name: GIT_CONFIG_COUNT
                  value: "1"
                - name: GIT_CONFIG_KEY_0
                  value: safe.directory
                - name: GIT_CONFIG_VALUE_0
                  value: "*"
              resources:
                requests:
                  cpu: 250m
                  memory: 128Mi
                limits:
                  memory: 1Gi
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: [ALL]
              volumeMounts:
                - name: scanner-tmp
                  mountPath: /tmp
          volumes:
            - name: scanner-tmp
              emptyDir: {}
