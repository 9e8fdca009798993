about: A burst of Scans with a parser and no hooks.
subjects: [scanmill, peer]
load:
  groups:
    - {name: burst, count: 200}
