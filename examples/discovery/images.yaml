# Scans each image that runs in this namespace, once for each digest: at once, and then every night.
#   kubectl apply -f deploy/scanners/trivy.yaml -f examples/discovery/images.yaml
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
