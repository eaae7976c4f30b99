# Prometheus alert rules for the metrics that `joblock metrics` writes.
groups:
  - name: joblock
    rules:
      - alert: JobFailing
        expr: joblock_failures > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }}: {{ $value }} failed or crashed runs since the last success"
      - alert: JobStalled
        expr: joblock_alert{alert="stalled"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.name }} has run for too long, and later runs are being skipped"
      - alert: JobOverdue
        expr: joblock_alert{alert="overdue"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.name }} has gone too long without a success"
      - alert: JobMissed
        expr: joblock_alert{alert="missed"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.name }} did not start when its schedule said: look at its crontab line"
      - alert: JobLeftPaused
        expr: joblock_paused == 1
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} has been paused for 6 hours: joblock status says by whom"
      - alert: JobRecordUnreadable
        expr: joblock_unreadable_records > 0
        labels: {severity: warning}
        annotations:
          summary: "Some records, or the store, are missing or unreadable: joblock check names them"
      # A file that is no longer refreshed would keep every other rule quiet.
      - alert: JobMetricsStale
        expr: time() - node_textfile_mtime_seconds{file=~".*joblock\\.prom"} > 600
        labels: {severity: critical}
        annotations:
          summary: "joblock metrics has not run for 10 minutes"
