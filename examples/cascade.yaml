# Finds open ports, then starts one more Scan for each, which asks what is listening there.
#   scanmill run deploy/scanners/nmap.yaml examples/cascade.yaml
apiVersion: execution.securecodebox.io/v1
kind: ScanCompletionHook
metadata:
  name: cascading-scans
spec:
  type: ReadOnly
  builtin: cascading-scans
---
apiVersion: cascading.securecodebox.io/v1
kind: CascadingRule
metadata:
  name: service-version
  labels:
    example: cascade
spec:
  matches:
    anyOf:
      - category: Open Port
        attributes:
          state: open
  scanSpec:
    scanType: nmap
    parameters: [-sT, -n, -sV, --version-light, "-p{{attributes.port}}", "{{$.hostOrIP}}"]
---
apiVersion: execution.securecodebox.io/v1
kind: Scan
metadata:
  name: nmap-ports
spec:
  scanType: nmap
  parameters: [-sT, -n, 127.0.0.1]
  cascades:
    matchLabels:
      example: cascade
