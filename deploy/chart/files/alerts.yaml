# A Prometheus rule file. docs/operations.md says what to do about each alert.
# The chart replaces the job selector with that of its own release.
groups:
  - name: scanmill
    rules:
      - alert: ScanmillNoLeader
        expr: max by (namespace, job) (scanmill_leader{job="scanmill"}) == 0 or absent(scanmill_leader{job="scanmill"})
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No scanmill replica leads, so no Scan starts or finishes.

      - alert: ScanmillReplicaDown
        expr: up{job="scanmill"} == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The scanmill replica {{ $labels.instance }} does not answer.

      - alert: ScanmillStorageFailing
        expr: |
          sum by (namespace, job) (rate(scanmill_storage_requests_total{job="scanmill",outcome=~".*_error"}[10m]))
            / sum by (namespace, job) (rate(scanmill_storage_requests_total{job="scanmill"}[10m])) > 0.5
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of scanmill's storage requests fail."

      - alert: ScanmillStoreNotWritable
        expr: scanmill_store_writable{job="scanmill-store"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: scanmill's store cannot write to its volume.

      - alert: ScanmillStoreFilling
        expr: |
          scanmill_store_largest_namespace_bytes{job="scanmill-store"} > 3 * scanmill_store_free_bytes{job="scanmill-store"}
            or scanmill_store_free_bytes{job="scanmill-store"} / scanmill_store_capacity_bytes{job="scanmill-store"} < 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: scanmill's store is nearly full, or a namespace has nearly used up its share of it.

      - alert: ScanmillNotificationsFailing
        expr: sum by (namespace, job) (increase(scanmill_notification_failures_total{job="scanmill"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: Some of scanmill's notifications were not delivered in the past hour.

      - alert: ScanmillApiFailing
        expr: |
          sum by (namespace, job) (rate(scanmill_api_requests_total{job="scanmill",code=~"401|429|5..|timeout|error"}[5m]))
            / sum by (namespace, job) (rate(scanmill_api_requests_total{job="scanmill"}[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of scanmill's requests to the API server fail."

      - alert: ScanmillWatchFailing
        expr: sum by (namespace, job, kind) (increase(scanmill_watch_errors_total{job="scanmill"}[5m])) > 3
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: scanmill cannot watch {{ $labels.kind }} objects, and so misses their changes.

      - alert: ScanmillReconcilesFailing
        expr: |
          sum by (namespace, job, reconciler) (rate(scanmill_reconcile_errors_total{job="scanmill"}[10m]))
            / sum by (namespace, job, reconciler) (rate(scanmill_reconcile_duration_seconds_count{job="scanmill"}[10m])) > 0.25
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of scanmill's {{ $labels.reconciler }} reconciles fail."

      - alert: ScanmillQueueSlow
        expr: |
          histogram_quantile(0.5, sum by (namespace, job, le) (rate(scanmill_queue_wait_seconds_bucket{job="scanmill"}[5m]))) > 30
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Half of scanmill's work waits over 30 s for a worker.

      - alert: ScanmillScansStalled
        expr: max by (namespace, job) (scanmill_scans_stalled{job="scanmill"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} Scans have a Job or pod that cannot start."

      - alert: ScanmillScansFailing
        expr: |
          sum by (namespace, job, scan_type) (increase(securecodebox_scans_errored_count{job="scanmill"}[1h])) >= 5
            > sum by (namespace, job, scan_type) (increase(securecodebox_scans_done_count{job="scanmill"}[1h]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most {{ $labels.scan_type }} Scans of the past hour failed.

      - alert: ScanmillPoolBacklog
        expr: max by (namespace, job, pool) (scanmill_pool_scans{job="scanmill",state="waiting"}) > 0
        for: 12h
        labels: {severity: info}
        annotations:
          summary: ScanPool {{ $labels.pool }} has had Scans waiting for 12 hours.

      - alert: ScanmillCriticalFindingOverdue
        expr: |
          time() - min by (namespace, job, scan_namespace) (
            scanmill_oldest_open_finding_timestamp_seconds{job="scanmill",severity="critical"}) > 7 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Namespace {{ $labels.scan_namespace }} has had a critical finding open for {{ $value | humanizeDuration }}.

      - alert: ScanmillResultsInDoubt
        expr: max by (namespace, job, scan_namespace, scan_type) (scanmill_series_in_doubt{job="scanmill"}) > 0
        for: 2d
        labels: {severity: warning}
        annotations:
          summary: The last {{ $labels.scan_type }} run of {{ $value }} series in namespace {{ $labels.scan_namespace }} failed or missed a target.

      - alert: ScanmillExceptionsLapsing
        expr: max by (namespace, job, scan_namespace) (scanmill_exceptions_lapsing{job="scanmill"}) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: '{{ $value }} exceptions of {{ or $labels.scan_namespace "the cluster" }} lapse within 7 days.'
