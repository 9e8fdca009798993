about: 2,000 series with 500 open findings each, and what it takes to ask about them.
subjects: [scanmill]
load:
  runners: 8
  series: 2000
  commands:
    - findings -A --field rule=CVE-2021-44228 --by target
    - findings -A --by namespace
    - findings -A -o json
  groups:
    - {name: burst, count: 2000, ports: 499}
