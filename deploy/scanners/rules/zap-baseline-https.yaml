# Crawls each HTTPS server that nmap found. With -sV, nmap calls it http in an ssl tunnel.
apiVersion: cascading.securecodebox.io/v1
kind: CascadingRule
metadata:
  name: zap-baseline-https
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
      finding.attributes.service.startsWith('https') || finding.attributes.?tunnel.orValue('') == 'ssl'
  scanSpec:
    scanType: zap-baseline
    parameters:
      - -t
      - "https://{{$.hostOrIP}}:{{attributes.port}}"
