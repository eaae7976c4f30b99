rule_files: [../../examples/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'joblock_failures{name="backup"}', values: 2x20}
      - {series: 'joblock_failures{name="sync"}', values: 0x20}
      - {series: 'joblock_alert{name="sync",alert="stalled"}', values: 1x20}
      - {series: 'joblock_alert{name="sync",alert="overdue"}', values: 0x20}
      - {series: 'joblock_alert{name="report",alert="overdue"}', values: 1x20}
      - {series: 'joblock_alert{name="digest",alert="missed"}', values: 1x20}
      - {series: joblock_unreadable_records, values: 1x20}
      - {series: 'node_textfile_mtime_seconds{file="/x/joblock.prom"}', values: 0x20}
    promql_expr_test:
      - expr: count by (alertname, name) (ALERTS)
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="JobFailing",name="backup"}', value: 1}
          - {labels: '{alertname="JobStalled",name="sync"}', value: 1}
          - {labels: '{alertname="JobOverdue",name="report"}', value: 1}
          - {labels: '{alertname="JobMissed",name="digest"}', value: 1}
          - {labels: '{alertname="JobRecordUnreadable"}', value: 1}
          - {labels: '{alertname="JobMetricsStale"}', value: 1}
  - interval: 1m
    input_series:
      - {series: 'joblock_paused{name="forgotten"}', values: 1x420}
      - {series: 'joblock_paused{name="deploying"}', values: 0x400 1x20}
    promql_expr_test:
      - expr: count by (alertname, name) (ALERTS{alertstate="firing"})
        eval_time: 7h
        exp_samples:
          - {labels: '{alertname="JobLeftPaused",name="forgotten"}', value: 1}
