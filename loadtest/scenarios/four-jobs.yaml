about: A burst of Scans whose parser and two hooks are images, so that each takes four Jobs.
subjects: [scanmill, peer, bare]
load:
  hooks: 2
  images: true
  groups:
    - {name: burst, count: 1000}
