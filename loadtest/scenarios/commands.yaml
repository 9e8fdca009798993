about: The command line, on a cluster that has many finished Scans.
subjects: [scanmill]
load:
  runners: 8
  commands: [findings -A -o json, tree -A]
  groups:
    - {name: burst, count: 2000}
