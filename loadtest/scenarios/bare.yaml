about: One-pod Jobs with no operator, which is the most that the control plane can do.
subjects: [bare]
load:
  groups:
    - {name: burst, count: 1000}
