about: A quiet namespace's Scans on an idle cluster, and then beside every kind of noisy tenant at once.
subjects: [scanmill]
load:
  groups:
    - {name: idle, count: 200, arrival: {everyMs: 250}, noise: before}
    - {name: quiet, count: 200, arrival: {everyMs: 250}, noise: during}
  noise:
    bulky: 12
    brimful: 12
    hung: 600
    stalled: 50
    ruled: 12
    trivy: 24
    pooled: 3000
    downloads: 600
    uploads: 600
