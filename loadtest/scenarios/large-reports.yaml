about: Reports of 50,000 open ports, 9 MB each, among a steady flow of small ones.
subjects: [scanmill]
load:
  hooks: 2
  groups:
    - {name: small, count: 200, arrival: {everyMs: 100}}
    - {name: large, count: 5, ports: 50000, arrival: {everyMs: 4000}}
