# parameters: [registry:IMAGE]
# It downloads its database at every start.
apiVersion: execution.securecodebox.io/v1
kind: ScanType
metadata:
  name: grype
spec:
  extractResults:
    type: grype-json
    location: /home/securecodebox/grype-results.json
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
            - name: grype
              image: docker.io/anchore/grype:v0.110.0
              command:
                - /grype
                - --output=json=/home/securecodebox/grype-results.json
              env:
                - name: HOME
                  value: /tmp
                - name: GRYPE_CHECK_FOR_APP_UPDATE
                  value: "false"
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
