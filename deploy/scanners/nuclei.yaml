# parameters: [-target, URL]
# It downloads its templates at every start. Raw requests are left out, since they can hold credentials.
apiVersion: execution.securecodebox.io/v1
kind: ScanType
metadata:
  name: nuclei
spec:
  extractResults:
    type: nuclei-json
    location: /home/securecodebox/nuclei-results.json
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
            - name: nuclei
              image: docker.io/projectdiscovery/nuclei:v3.11.0
              command:
                - nuclei
                - -no-color
                - -no-stdin
                - -omit-raw
                - -json-export
                - /home/securecodebox/nuclei-results.json
              env:
                - name: HOME
                  value: /tmp
              resources:
                requests:
                  cpu: 250m
                  memory: 512Mi
                limits:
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
