# Scans each image that runs in this namespace, once for each digest: at once, and then every night.
# Two runners take the Scans, so Trivy downloads its database twice a night and not once for each image.
#   kubectl apply -f deploy/scanners/trivy.yaml
#   kubectl patch scantype trivy --type merge -p '{"spec": {"runners": {"max": 2, "idleTimeout": "10m"}}}'
#   kubectl apply -f examples/discovery/images.yaml
apiVersion: scanmill.dev/v1
kind: DiscoveryPolicy
metadata:
  name: images
spec:
  targets:
    type: Image
  generate:
    - name: trivy
      schedule: "0 3 * * *"
      scanSpec:
        scanType: trivy
        parameters: [image, "{{target.image}}"]
