# parameters: [git, PATH] or [dir, PATH], with the code on a volume that an init container fills
# Leaks are findings, not a failure. The secrets themselves never leave the pod.
apiVersion: execution.securecodebox.io/v1
kind: ScanType
metadata:
  name: gitleaks
spec:
  extractResults:
    type: gitleaks-json
    location: /home/securecodebox/gitleaks-results.json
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
            - name: gitleaks
              image: ghcr.io/gitleaks/gitleaks:v8.30.1
              command:
                - sh
                - -c
                - |
                  results=/home/securecodebox
                  case " $* " in *" --redact=0 "*) keep=true ;; *) keep=false ;; esac
                  printf '{{$keep := %s}}%s' $keep "$REPORT_LINE" > $results/template
                  # With --verbose or a lower log level, gitleaks would print the secrets.
                  gitleaks --no-banner --no-color --exit-code=0 --report-format=template \
                    --report-template=$results/template --report-path=$results/leaks "$@" > /dev/null 2> $results/log
                  status=$?
                  grep -v -e ' DBG ' -e ' TRC ' $results/log >&2
                  [ $status = 0 ] || exit $status
                  # gitleaks exits with 0 when git has failed, and when it has read nothing or skipped a file.
                  ! grep -q -e ' ERR .git. ' -e ' ERR error=' $results/log || exit 1
                  grep -E ' INF scanned ~0 bytes| (ERR|WRN) (could|skipping (file|dir|sym))' $results/log |
                    grep -v 'too large' | tr -cd '[:print:]\n' | tr -d '"\\' | cut -d ' ' -f 3- |
                    sed 's/.*/{"RuleID": "not-scanned", "Description": "&", "File": "", "Tags": []}/' >> $results/leaks
                  { echo [; sed '$!s/$/,/' $results/leaks; echo ]; } > $results/gitleaks-results.json
                - gitleaks
              env:
                # A leak as gitleaks itself reports it, but tagged HIGH unless its rule is tagged LOW, and with
                # a digest in place of the secret: enough to notice another one, too short to guess this one.
                - name: REPORT_LINE
                  value: |-
                    {{- range . -}}
                    {{- $leak := pick (toJson . | fromJson) "RuleID" "Description" "File" "StartLine" "EndLine" "Commit" "Author" "Email" "Date" "Entropy" "Match" "Secret" -}}
                    {{- $_ := set $leak "Tags" (ternary .Tags (append .Tags "HIGH") (has "LOW" .Tags)) -}}
                    {{- if and .Secret (ne .Secret "REDACTED") (not $keep) -}}
                    {{- $digest := sha256sum .Secret | trunc (div (len .Secret) 4 | max 1 | min 8 | int) -}}
                    {{- $leak = merge (dict "Secret" "REDACTED" "SecretDigest" $digest "Match" (replace .Secret "REDACTED" .Match)) $leak -}}
                    {{- end -}}
                    {{- toJson $leak | println -}}
                    {{- end -}}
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
