# parameters: [image, IMAGE], [repo, URL] or [fs, PATH]
# The report is set up through the environment, so that the parameters can choose the subcommand.
apiVersion: execution.securecodebox.io/v1
kind: ScanType
metadata:
  name: trivy
spec:
  extractResults:
    type: trivy-json
    location: /home/securecodebox/trivy-results.json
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
            - name: trivy
              image: docker.io/aquasec/trivy:0.73.0
              command:
                - trivy
              env:
                - name: HOME
                  value: /tmp
                - name: TRIVY_FORMAT
                  value: json
                - name: TRIVY_OUTPUT
                  value: /home/securecodebox/trivy-results.json
                - name: TRIVY_NO_PROGRESS
                  value: "true"
                - name: TRIVY_DISABLE_TELEMETRY
                  value: "true"
                - name: TRIVY_SKIP_VERSION_CHECK
                  value: "true"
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
