# Lists the algorithms of each SSH server that nmap found.
apiVersion: cascading.securecodebox.io/v1
kind: CascadingRule
metadata:
  name: nmap-ssh-algorithms
  labels:
    securecodebox.io/invasive: non-invasive
    securecodebox.io/intensive: light
spec:
  matches:
    anyOf:
      - category: Open Port
        attributes:
          state: open
          service: ssh
  scanSpec:
    scanType: nmap
    parameters:
      - -Pn
      - --script=ssh2-enum-algos
      - "-p{{attributes.port}}"
      - "{{$.hostOrIP}}"
