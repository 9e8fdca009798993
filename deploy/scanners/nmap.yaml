# parameters: [-sV, HOST]
# It has no raw sockets, so it makes TCP connect scans: -sS, -sU and -O need root and NET_RAW.
apiVersion: execution.securecodebox.io/v1
kind: ScanType
metadata:
  name: nmap
spec:
  extractResults:
    type: nmap-xml
    location: /home/securecodebox/nmap-results.xml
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
            - name: nmap
              image: docker.io/instrumentisto/nmap:7.98-r2
              command:
                - nmap
                # Keeps the findings out of the log, which more people can read.
                - -v0
                - -oX
                - /home/securecodebox/nmap-results.xml
              resources:
                requests:
                  cpu: 100m
                  memory: 64Mi
                limits:
                  cpu: "2"
                  memory: 1Gi
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: [ALL]
