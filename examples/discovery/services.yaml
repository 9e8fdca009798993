# Scans the TCP ports of every Service that has opted in, from the namespace `scans`, and notes the counts on it.
# Four runners take the Scans, however many ports there are.
#   kubectl create namespace scans
#   kubectl apply -n scans -f deploy/scanners/nmap.yaml
#   kubectl patch -n scans scantype nmap --type merge -p '{"spec": {"runners": {"max": 4}}}'
#   kubectl apply -f examples/discovery/services.yaml
#   kubectl annotate namespace shop auto-discovery.securecodebox.io/enabled=true
apiVersion: scanmill.dev/v1
kind: ClusterDiscoveryPolicy
metadata:
  name: services
spec:
  targets:
    type: ServicePort
    optIn: true
    condition: target.protocol == "TCP"
  scanNamespace: scans
  generate:
    - name: nmap
      interval: 24h
      scanLabels:
        team: "{{target.namespace}}"
      scanSpec:
        scanType: nmap
        parameters: [-Pn, -sV, -p, "{{target.port}}", "{{target.host}}"]
  mutate:
    findingCounts: true
