about: The dashboard in a browser, with 2,000 series of 100 open findings each.
subjects: [scanmill]
load:
  runners: 8
  series: 2000
  dashboard: true
  groups:
    - {name: burst, count: 2000, ports: 99}
