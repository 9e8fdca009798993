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
            - name: trivy
              image: docker.io/aquasec/trivy:0.73.0
              command:
                - sh
                - -c
                - |
                  trivy "$@" || exit
                  # For code without flaws and for an empty folder, trivy writes the same report. Say which it was.
                  grep -q '^  "Results"' "$TRIVY_OUTPUT" && exit
                  path=$(sed -n 's/^  "ArtifactName": "\(.*\)",$/\1/p' "$TRIVY_OUTPUT")
                  if [ -e "$path" ] && find -H "$path" -name .git -prune -o -type f -print | grep -q .; then
                    sed '1s/^{/{"HasFiles": true,/' "$TRIVY_OUTPUT" > "$TRIVY_OUTPUT.new"
                    mv "$TRIVY_OUTPUT.new" "$TRIVY_OUTPUT"
                  fi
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
