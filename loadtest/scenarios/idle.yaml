about: One Scan at a time on an idle cluster.
subjects: [scanmill, peer]
load:
  hooks: 2
  groups:
    - {name: lone, count: 5, arrival: oneByOne}
