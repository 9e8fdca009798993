apiVersion: scanmill.dev/v1
kind: TolerationPolicy
metadata:
  name: load-test
spec:
  namespaceSelector:
    matchExpressions: [{key: scanmill.dev/load-test, operator: Exists}]
  defaults:
    - {key: pool, value: scans, effect: NoSchedule}
  allowlist:
    - {key: scanmill.dev/load-test}
