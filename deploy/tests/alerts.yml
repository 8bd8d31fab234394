# For `promtool test rules`. Each series is sound for ten minutes, and then goes wrong.
rule_files: [../alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="sealtrail"}', values: 1x10 0x90 }
      - { series: 'sealtrail_faults{area="disk"}', values: 0x10 1x90 }
      - { series: 'sealtrail_faults{area="clocks"}', values: 0x10 1x90 }
      - { series: 'sealtrail_comc_up{comc="1-aaaaaaaa"}', values: 0x101 }
      - { series: 'sealtrail_comc_up{comc="1-bbbbbbbb"}', values: 1x10 0x90 }
      - { series: sealtrail_sink_up, values: 1x10 0x90 }
      - { series: sealtrail_sink_lag_positions, values: 0x10 200000+1000x90 }
      - { series: sealtrail_job_failures_total, values: 3x10 3+1x90 }
      - { series: 'sealtrail_open_findings{kind="silent"}', values: 4x101 }
      - { series: 'sealtrail_open_findings{kind="fork"}', values: 0x10 1x90 }
      - { series: sealtrail_witness_forked, values: 0x10 1x90 }
      - { series: sealtrail_witness_stalled, values: 0x10 1x90 }
      - { series: sealtrail_agent_faults, values: 0x10 1x90 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 10m, exp_samples: [] }
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 60m
        exp_samples: [{ labels: "{}", value: 11 }]
  - promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{ labels: '{alertname="SealtrailNotScraped"}', value: 1 }]
