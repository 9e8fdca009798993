about: A steady rate, raised by 5 scans/s every 10 s until the p99 of the time to Done passes 10 s.
subjects: [scanmill, peer]
load:
  hooks: 2
  groups:
    - name: steady
      count: 20000
      arrival:
        ramp: {step: 5, stepSeconds: 10, limitSeconds: 10}
