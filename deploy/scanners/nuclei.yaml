# parameters: [-target, URL]
# It downloads its templates at every start. Raw requests are left out, since they can hold credentials.
# -matcher-status lists each template that ran or failed, which tells a clean target from one that was never
# reached. Those lines go to -output and not to an export, and those of clustered templates lack their error.
apiVersion: execution.securecodebox.io/v1
kind: ScanType
metadata:
  name: nuclei
spec:
  extractResults:
    type: nuclei-json
    location: /home/securecodebox/nuclei-results.jsonl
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
            - name: nuclei
              image: docker.io/projectdiscovery/nuclei:v3.11.0
              command:
                - nuclei
                - -no-color
                - -no-stdin
                - -omit-raw
                - -omit-template
                - -matcher-status
                - -disable-clustering
                - -jsonl
                - -output
                - /home/securecodebox/nuclei-results.jsonl
              env:
                - name: HOME
                  value: /tmp
                # Keeps a line for each template, and the secrets that some extract, out of the log.
                - name: DISABLE_STDOUT
                  value: "true"
              resources:
                requests:
                  cpu: 250m
                  memory: 512Mi
                limits:
                  cpu: "2"
                  memory: 2Gi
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
