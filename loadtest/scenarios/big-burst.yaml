about: Ten times the usual burst, to show whether the cost of a scan grows with their number.
subjects: [scanmill]
load:
  hooks: 2
  groups:
    - {name: burst, count: 10000}
