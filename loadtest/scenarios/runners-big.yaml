about: Ten times the usual burst on runners, to show whether the cost of a scan grows with their number.
subjects: [scanmill]
load:
  hooks: 2
  runners: 8
  groups:
    - {name: burst, count: 10000}
