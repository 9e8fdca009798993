about: A burst in which the leader of two replicas is killed, with no chance to release its Lease.
subjects: [scanmill]
load:
  hooks: 2
  killLeaderAt: 0.3
  groups:
    - {name: burst, count: 1000}
