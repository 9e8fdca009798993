# Runs nuclei against each web server that nmap found. It works out HTTP or HTTPS by itself.
apiVersion: cascading.securecodebox.io/v1
kind: CascadingRule
metadata:
  name: nuclei-web
  labels:
    securecodebox.io/invasive: invasive
    securecodebox.io/intensive: medium
spec:
  matches:
    anyOf:
      - category: Open Port
        attributes:
          state: open
          service: http*
  scanSpec:
    scanType: nuclei
    parameters:
      - -target
      - "{{$.hostOrIP}}:{{attributes.port}}"
