about: Four Jobs per scan that end at once, without pods, and an API server that is 10 ms from the operator.
subjects: [scanmill, peer]
load:
  hooks: 2
  images: true
  instantJobs: true
  apiDelayMs: 10
  groups:
    - {name: burst, count: 200}
