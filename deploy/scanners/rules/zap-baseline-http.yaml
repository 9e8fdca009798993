# Crawls each plain HTTP server that nmap found.
apiVersion: cascading.securecodebox.io/v1
kind: CascadingRule
metadata:
  name: zap-baseline-http
  labels:
    securecodebox.io/invasive: non-invasive
    securecodebox.io/intensive: medium
spec:
  matches:
    anyOf:
      - category: Open Port
        attributes:
          state: open
          service: http*
    expression: >-
      !(finding.attributes.service.startsWith('https') || finding.attributes.?tunnel.orValue('') == 'ssl')
  scanSpec:
    scanType: zap-baseline
    parameters:
      - -t
      - "http://{{$.hostOrIP}}:{{attributes.port}}"
