# Scans this machine's loopback address.
#   scanmill run examples/nmap-localhost.yaml
# In a cluster, 127.0.0.1 is the scanner's own pod: name a Service that you may scan.
apiVersion: execution.securecodebox.io/v1
kind: ScanType
metadata:
  name: nmap
spec:
  extractResults:
    type: nmap-xml
    location: /home/securecodebox/nmap-results.xml
  jobTemplate:
    spec:
      backoffLimit: 1
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: nmap
              image: docker.io/instrumentisto/nmap:7.98-r2
              command: [nmap, -oX, /home/securecodebox/nmap-results.xml]
---
apiVersion: execution.securecodebox.io/v1
kind: Scan
metadata:
  name: nmap-localhost
spec:
  scanType: nmap
  parameters: [-sT, -n, 127.0.0.1]
