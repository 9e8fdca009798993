about: One Scan whose open ports each start a child Scan.
subjects: [scanmill]
load:
  hooks: 2
  groups:
    - {name: root, count: 1, ports: 1000, cascade: true}
