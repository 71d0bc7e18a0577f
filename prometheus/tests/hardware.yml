# The health of cards. Each sample is a minute.
rule_files: [../rules/runs.yml, ../rules/accelerators.yml, ../rules/hardware.yml, ../rules/monitoring.yml]
group_eval_order: [training-runs, accelerator-use, accelerator-trends, accelerator-hardware, training-monitoring]
evaluation_interval: 1m
tests:
  - name: heat counts by sensor and when it lasts, and only the hardware's own throttling counts
    interval: 1m
    input_series:
      - {series: 'accelerator_temperature_celsius{instance="a",vendor="nvidia",device="hot",sensor="core"}', values: 70 92x12}
      - {series: 'accelerator_temperature_celsius{instance="a",vendor="nvidia",device="hot",sensor="memory"}', values: 70 99x12}
      - {series: 'accelerator_temperature_celsius{instance="a",vendor="nvidia",device="blip",sensor="core"}', values: 70x7 95 95 70x3}
      - {series: 'accelerator_temperature_celsius{instance="a",vendor="amd",device="loaded",sensor="hotspot"}', values: 90x13}
      - {series: 'accelerator_throttled{instance="a",vendor="nvidia",device="braked",reason="power_brake"}', values: 0 1x12}
      - {series: 'accelerator_throttled{instance="a",vendor="nvidia",device="braked",reason="hardware_slowdown"}', values: 0 1x12}
      - {series: 'accelerator_throttled{instance="a",vendor="nvidia",device="blip",reason="hardware_thermal"}', values: 0x7 1 0x4}
      - {series: 'accelerator_throttled{instance="a",vendor="nvidia",device="capped",reason="power_cap"}', values: 1x13}
    alert_rule_test:
      - {eval_time: 2m, alertname: AcceleratorOverheating, exp_alerts: []}
      - {eval_time: 2m, alertname: AcceleratorThrottled, exp_alerts: []}
    promql_expr_test:
      - expr: &firing count by (alertname, device) (ALERTS{alertstate="firing",alertname=~"Accelerator.*"})
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="AcceleratorOverheating",device="hot"}', value: 1}
          - {labels: '{alertname="AcceleratorThrottled",device="braked"}', value: 1}

  - name: a fault is the hardware's own and new; a program's XID and old or corrected errors are not
    interval: 1m
    input_series:
      - {series: 'accelerator_healthy{instance="a",vendor="ascend",device="unhealthy"}', values: 1 1 0x3}
      - {series: 'accelerator_fault_last_timestamp_seconds{instance="a",vendor="nvidia",device="xid",code="xid_79"}', values: _ _ 100x3}
      - {series: 'accelerator_ecc_errors_total{instance="a",vendor="nvidia",device="ecc",type="uncorrected"}', values: 0 0 1x3}
      - {series: 'accelerator_remapped_rows{instance="a",vendor="nvidia",device="rows",type="failed"}', values: 0 0 1x3}
      - {series: 'accelerator_fault_last_timestamp_seconds{instance="a",vendor="nvidia",device="fine",code="xid_31"}', values: 0x5}
      - {series: 'accelerator_fault_last_timestamp_seconds{instance="a",vendor="nvidia",device="fine",code="xid_48"}', values: -90000x5}
      - {series: 'accelerator_ecc_errors_total{instance="a",vendor="nvidia",device="fine",type="uncorrected"}', values: 2x5}
      - {series: 'accelerator_ecc_errors_total{instance="a",vendor="nvidia",device="fine",type="corrected"}', values: 0+5x5}
    alert_rule_test:
      - {eval_time: 1m, alertname: AcceleratorFault, exp_alerts: []}
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="AcceleratorFault",device="unhealthy"}', value: 1}
          - {labels: '{alertname="AcceleratorFault",device="xid"}', value: 1}
          - {labels: '{alertname="AcceleratorFault",device="ecc"}', value: 1}
          - {labels: '{alertname="AcceleratorFault",device="rows"}', value: 1}

  - name: a fault names its code, and stays open while its node cannot be scraped
    interval: 1m
    input_series:
      - {series: 'accelerator_healthy{job="training-exporter",instance="a",vendor="nvidia",device="3"}', values: 0 0 stale}
      - {series: 'accelerator_fault_last_timestamp_seconds{job="training-exporter",instance="a",vendor="nvidia",device="3",code="xid_79"}', values: 0 0 stale}
      - {series: 'up{job="training-exporter",instance="a"}', values: 1 1 0x20}
    alert_rule_test:
      - eval_time: 1m
        alertname: AcceleratorFault
        exp_alerts:
          - exp_labels: {severity: critical, job: training-exporter, instance: a, vendor: nvidia, device: "3"}
            exp_annotations:
              summary: A card reports a hardware fault
              description: "nvidia 3 on a reports a hardware fault. Latest code: xid_79."
              message: xid_79
              cards: nvidia 3
              host: ""
              dashboard_url: http://localhost:3000/d/training-devices?var-instance=a
              runbook_url: http://localhost:9606/runbooks#acceleratorfault
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: [{labels: '{alertname="AcceleratorFault",device="3"}', value: 1}]

  - name: a card is missing only if its driver answers
    interval: 1m
    input_series:
      - {series: 'accelerator_up{instance="a",vendor="nvidia",device="lost"}', values: 1 0x5}
      - {series: 'training_exporter_backend_up{instance="a",vendor="nvidia"}', values: 1x6}
      - {series: 'accelerator_up{instance="a",vendor="amd",device="unseen"}', values: 1 0x5}
      - {series: 'training_exporter_backend_up{instance="a",vendor="amd"}', values: 1 0x5}
    alert_rule_test:
      - {eval_time: 1m, alertname: AcceleratorMissing, exp_alerts: []}
      - {eval_time: 2m, alertname: AcceleratorBackendDown, exp_alerts: []}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="AcceleratorMissing",device="lost"}', value: 1}
          - {labels: '{alertname="AcceleratorBackendDown"}', value: 1}

  - name: a contained memory error is one warning, through a failed scrape too
    interval: 1m
    input_series:
      - {series: 'accelerator_fault_last_timestamp_seconds{instance="a",vendor="nvidia",device="3",code="xid_94"}', values: _ 50 stale _ 50x20}
    alert_rule_test:
      - {eval_time: 0m, alertname: AcceleratorContainedError, exp_alerts: []}
      - {eval_time: 17m, alertname: AcceleratorContainedError, exp_alerts: []}
    promql_expr_test:
      - expr: sum by (alertname, severity, device) (count_over_time(ALERTS{alertname!="Watchdog"}[1h]))
        eval_time: 5m
        exp_samples: [{labels: '{alertname="AcceleratorContainedError",severity="warning",device="3"}', value: 5}]

  - name: heat that had not lasted yet does not become an alert while its node cannot be scraped
    interval: 1m
    input_series:
      - {series: 'accelerator_temperature_celsius{instance="a",vendor="nvidia",device="0",sensor="core"}', values: 92 92 stale}
      - {series: 'up{job="training-exporter",instance="a"}', values: 1 1 0x10}
    alert_rule_test:
      - {eval_time: 10m, alertname: AcceleratorOverheating, exp_alerts: []}
