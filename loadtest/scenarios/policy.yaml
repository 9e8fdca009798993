about: The burst, with the webhook on and a TolerationPolicy that adds a default to every Scan.
subjects: [scanmill]
load:
  hooks: 2
  webhook: true
  manifests: [../manifests/toleration-policy.yaml]
  groups:
    - {name: burst, count: 1000}
