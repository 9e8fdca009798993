# parameters: [--config, p/ci, PATH], with the code on a volume that an init container fills
apiVersion: execution.securecodebox.io/v1
kind: ScanType
metadata:
  name: semgrep
spec:
  extractResults:
    type: semgrep-json
    location: /home/securecodebox/semgrep-results.json
  jobTemplate:
    spec:
      backoffLimit: 1
      template:
        metadata:
          annotations:
            scanmill.dev/fallback-user: "1000"
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            seccompProfile:
              type: RuntimeDefault
          containers:
            - name: semgrep
              image: docker.io/semgrep/semgrep:1.172.0
              command:
                - sh
                - -c
                - |
                  report=/home/securecodebox/semgrep-results.json
                  semgrep scan --metrics=off --disable-version-check --json --output=$report "$@"
                  status=$?
                  # semgrep tells of an error only in its report, so that must be read.
                  grep -qs '"level": *"error"' $report || exit $status
                - semgrep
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
                  memory: 512Mi
                limits:
                  cpu: "2"
                  memory: 4Gi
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
