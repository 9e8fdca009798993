# parameters: [HOST] or [HOST:PORT]
apiVersion: execution.securecodebox.io/v1
kind: ScanType
metadata:
  name: ssh-audit
spec:
  extractResults:
    type: ssh-audit-json
    location: /home/securecodebox/ssh-audit-results.json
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
            - name: ssh-audit
              image: docker.io/positronsecurity/ssh-audit:v3.9.0
              command:
                - sh
                - -c
                - |
                  python3 /ssh-audit.py --json "$@" > /home/securecodebox/ssh-audit-results.json
                  # Its code is 1 for a server that it cannot reach, and 2 or 3 for findings. The report tells of each.
                  [ $? -le 3 ]
                - ssh-audit
              resources:
                requests:
                  cpu: 100m
                  memory: 64Mi
                limits:
                  cpu: "2"
                  memory: 256Mi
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
