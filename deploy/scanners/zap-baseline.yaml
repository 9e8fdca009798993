# parameters: [-t, URL]
# Crawls for a minute and checks passively. With -I, warnings are findings, not a failure.
# ZAP writes to its home folder in the image, so the root file system stays writable.
apiVersion: execution.securecodebox.io/v1
kind: ScanType
metadata:
  name: zap-baseline
spec:
  extractResults:
    type: zap-xml
    location: /home/securecodebox/zap-results.xml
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
            - name: zap-baseline
              image: ghcr.io/zaproxy/zaproxy:2.17.0
              command:
                - sh
                - -c
                - |
                  # It prints its findings, so only its errors reach the log.
                  zap-baseline.py -I -x zap-results.xml "$@" > /zap/wrk/log
                  status=$?
                  grep '^ERROR' /zap/wrk/log >&2
                  exit $status
                - zap-baseline
              resources:
                requests:
                  cpu: 500m
                  memory: 1Gi
                limits:
                  cpu: "2"
                  memory: 4Gi
              securityContext:
                allowPrivilegeEscalation: false
                capabilities:
                  drop: [ALL]
              volumeMounts:
                # The script writes reports only here. The operator adds this volume.
                - name: scan-results
                  mountPath: /zap/wrk
