about: A burst of Scans with a parser and two hooks. scanmill's are built in, and the peer's are Jobs.
subjects: [scanmill, peer, bare]
load:
  hooks: 2
  groups:
    - {name: burst, count: 1000}
