about: The burst of `runners`, in which each Scan is one of four runs of a series.
subjects: [scanmill]
load:
  hooks: 2
  runners: 8
  series: 250
  groups:
    - {name: burst, count: 1000}
