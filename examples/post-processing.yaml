# Makes an open Telnet or web port a finding of high severity, which --fail-on turns into exit code 3.
#   scanmill run deploy/scanners/nmap.yaml examples/post-processing.yaml --fail-on high
apiVersion: execution.securecodebox.io/v1
kind: ScanCompletionHook
metadata:
  name: ban-plain-text
spec:
  type: ReadAndWrite
  builtin: finding-post-processing
  env:
    - name: RULES
      value: |
        [{"matches": {"anyOf": [{"attributes": {"state": "open", "port": 23}},
                                {"attributes": {"state": "open", "port": 8080}}]},
          "override": {"severity": "high", "description": "Traffic to this port is not encrypted."}}]
---
apiVersion: execution.securecodebox.io/v1
kind: Scan
metadata:
  name: nmap-plain-text
spec:
  scanType: nmap
  parameters: [-sT, -n, "-p23,8080", 127.0.0.1]
