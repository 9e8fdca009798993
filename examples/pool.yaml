# Two Scans of one fragile target, which never run at the same time. The higher priority goes first.
#   scanmill run deploy/scanners/nmap.yaml examples/pool.yaml
apiVersion: scanmill.dev/v1
kind: ScanPool
metadata:
  name: fragile
spec:
  maxRunning: 1
  scanSelector:
    matchLabels:
      target: fragile
---
apiVersion: execution.securecodebox.io/v1
kind: Scan
metadata:
  name: nmap-web-ports
  labels:
    target: fragile
spec:
  scanType: nmap
  parameters: [-sT, -n, "-p80,443,8080", 127.0.0.1]
  priority: 10
---
apiVersion: execution.securecodebox.io/v1
kind: Scan
metadata:
  name: nmap-database-ports
  labels:
    target: fragile
spec:
  scanType: nmap
  parameters: [-sT, -n, "-p3306,5432,6379", 127.0.0.1]
