about: One namespace has more than 5,000 Scans waiting while a quiet one sends a few.
subjects: [scanmill]
load:
  hooks: 2
  groups:
    - {name: flood, count: 6000, arrival: backlog, background: true}
    - {name: quiet, count: 10, arrival: {everyMs: 400}, ownNamespace: true}
