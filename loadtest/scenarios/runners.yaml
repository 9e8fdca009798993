about: The usual burst, with scanmill's Scans on runners.
subjects: [scanmill, peer, bare]
load:
  hooks: 2
  runners: 8
  groups:
    - {name: burst, count: 1000}
