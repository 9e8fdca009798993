# Scans every night. With no cluster it runs once:
#   scanmill run deploy/scanners/nmap.yaml examples/schedule.yaml
apiVersion: execution.securecodebox.io/v1
kind: ScheduledScan
metadata:
  name: nmap-nightly
spec:
  schedule: "30 2 * * *"
  timeZone: Europe/Berlin
  concurrencyPolicy: Forbid
  scanSpec:
    scanType: nmap
    parameters: [-sT, -n, 127.0.0.1]
    timeout: 30m
