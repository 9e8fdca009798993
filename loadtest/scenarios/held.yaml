about: Scanners that start and never end.
subjects: [scanmill, peer]
load:
  hooks: 2
  holdSeconds: 20
  groups:
    - {name: held, count: 10000}
