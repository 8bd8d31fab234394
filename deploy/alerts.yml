# Prometheus alert rules. Scrape each backend's /api/v1/metrics as the job `sealtrail`, with a reader's token that has no
# scope, and each witness's /metrics as `sealtrail-witness`. Where an alert names an area, `sealtrail doctor` says what to do.
groups:
  - name: sealtrail
    rules:
      # A backend whose database is away gives no metrics either.
      - alert: SealtrailDown
        expr: up{job=~"sealtrail(-witness|-agent)?"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job }} at {{ $labels.instance }} cannot be scraped."
      - alert: SealtrailNotScraped
        expr: absent(up{job="sealtrail"})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "No backend is scraped, so no other rule can fire."
      - alert: SealtrailStorage
        expr: sealtrail_faults{area=~"database|disk"} > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Run `sealtrail doctor`: it has found a fault in the area {{ $labels.area }}."
      # The other areas are keys, replicas, witnesses, sinks, clocks, certificates and scrub.
      - alert: SealtrailFault
        expr: sealtrail_faults{area!~"database|disk"} > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Run `sealtrail doctor`: it has found a fault in the area {{ $labels.area }}."
      - alert: SealtrailShareAway
        expr: max by (instance, share) (label_replace(sealtrail_comc_up, "share", "$1", "comc", "(\\d)-.*")) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "No replica of share {{ $labels.share }} answers, so nothing is verified."
      - alert: SealtrailSinkStuck
        expr: sealtrail_sink_up == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "The sink {{ $labels.sink }} cannot deliver, so its alerts are held back."
      - alert: SealtrailSinkBehind
        expr: sealtrail_sink_lag_positions > 100000 and delta(sealtrail_sink_lag_positions[30m]) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "The sink {{ $labels.sink }} is slower than the feed."
      - alert: SealtrailJobFailing
        expr: rate(sealtrail_job_failures_total[5m]) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "A background job keeps failing on {{ $labels.instance }}. Its log has the cause."
      - alert: SealtrailTampering
        expr: sealtrail_open_findings{kind=~"tampered|false_commitment|fork|false_restart|ledger_mismatch"} > 0
        labels: { severity: critical }
        annotations:
          summary: "A finding of the kind {{ $labels.kind }} is open."
      - alert: SealtrailWitnessForked
        expr: sealtrail_witness_forked == 1
        labels: { severity: critical }
        annotations:
          summary: "The witness at {{ $labels.instance }} has been shown two ledgers."
      - alert: SealtrailWitnessStalled
        expr: sealtrail_witness_stalled == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The witness at {{ $labels.instance }} does not follow the ledger."
      - alert: SealtrailAgentFault
        expr: sealtrail_agent_faults > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Run `sealtrail agent status` on {{ $labels.instance }}."
