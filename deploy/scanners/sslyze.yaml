# parameters: [HOST] or [HOST:PORT]
apiVersion: execution.securecodebox.io/v1
kind: ScanType
metadata:
  name: sslyze
spec:
  extractResults:
    type: sslyze-json
    location: /home/securecodebox/sslyze-results.json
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
            - name: sslyze
              image: docker.io/nablac0d3/sslyze:6.3.1
              command:
                - sh
                - -c
                - |
                  report=/home/securecodebox/sslyze-results.json
                  # Its code is 1 for findings too, and it prints some of them in spite of --quiet.
                  sslyze --quiet --json_out=$report "$@" > /dev/null || test -s $report
                - sslyze
              env:
                - name: HOME
                  value: /tmp
              resources:
                requests:
                  cpu: 250m
                  memory: 128Mi
                limits:
                  cpu: "2"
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
