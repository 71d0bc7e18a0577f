# Device memory that fills, and cards that do little. Each sample is a minute.
rule_files: [../rules/runs.yml, ../rules/accelerators.yml, ../rules/hardware.yml, ../rules/monitoring.yml]
group_eval_order: [training-runs, accelerator-use, accelerator-trends, accelerator-hardware, training-monitoring]
evaluation_interval: 1m
tests:
  - name: full and flat is a notice; full and rising is a warning, and stays one when it levels off
    interval: 1m
    input_series:
      - {series: 'accelerator_memory_used_bytes{instance="preallocates",vendor="nvidia",device="0"}', values: 1e9x2 78e9x60}
      - {series: 'accelerator_memory_total_bytes{instance="preallocates",vendor="nvidia",device="0"}', values: 80e9x70}
      - {series: 'accelerator_memory_used_bytes{instance="preallocates",vendor="nvidia",device="1"}', values: 1e9x2 78e9x60}
      - {series: 'accelerator_memory_total_bytes{instance="preallocates",vendor="nvidia",device="1"}', values: 80e9x70}
      - {series: 'accelerator_memory_used_bytes{instance="jumps",vendor="nvidia",device="0"}', values: 50e9x14 78e9x40}
      - {series: 'accelerator_memory_total_bytes{instance="jumps",vendor="nvidia",device="0"}', values: 80e9x70}
      - {series: 'accelerator_memory_used_bytes{instance="rises",vendor="nvidia",device="0"}', values: 66e9+5e8x24 78e9x30}
      - {series: 'accelerator_memory_total_bytes{instance="rises",vendor="nvidia",device="0"}', values: 80e9x70}
      - {series: 'training_run_state{instance="rises",origin="o",run="r",state="running"}', values: 1x70}
      - {series: 'training_run_device{instance="rises",origin="o",run="r",vendor="nvidia",device="0"}', values: 1x70}
      - {series: 'accelerator_memory_used_bytes{instance="roomy",vendor="nvidia",device="0"}', values: 75e9x70}
      - {series: 'accelerator_memory_total_bytes{instance="roomy",vendor="nvidia",device="0"}', values: 80e9x70}
    alert_rule_test:
      - {eval_time: 2m, alertname: AcceleratorMemoryAlmostFull, exp_alerts: []}
    promql_expr_test:
      - expr: count by (alertname, severity, run, instance) (count_over_time(ALERTS{alertstate="firing",alertname="AcceleratorMemoryAlmostFull"}[1h]))
        eval_time: 50m
        exp_samples:
          - {labels: '{alertname="AcceleratorMemoryAlmostFull",severity="info",instance="preallocates"}', value: 1}
          - {labels: '{alertname="AcceleratorMemoryAlmostFull",severity="info",instance="jumps"}', value: 1}
          - {labels: '{alertname="AcceleratorMemoryAlmostFull",severity="warning",run="r"}', value: 1}

  - name: a node's alert has its target's labels, also if a scrape fails as it begins
    interval: 1m
    input_series:
      - {series: 'accelerator_memory_used_bytes{job="j",instance="a",vendor="nvidia",device="0"}', values: 78e9 stale 78e9x3}
      - {series: 'accelerator_memory_total_bytes{job="j",instance="a",vendor="nvidia",device="0"}', values: 80e9 stale 80e9x3}
      - {series: 'training_exporter_backend_up{job="j",instance="a",vendor="nvidia"}', values: 1 stale 1x3}
    promql_expr_test:
      - expr: count by (job, instance) (count_over_time(ALERTS{alertstate="pending"}[1h]))
        eval_time: 5m
        exp_samples: [{labels: '{job="j",instance="a"}', value: 1}]

  - name: a leak is a rising floor, with the time left; steps and peaks are none
    interval: 1m
    input_series:
      - {series: 'accelerator_memory_used_bytes{instance="leaks",vendor="nvidia",device="0"}', values: 40e9+1e8x70}
      - {series: 'accelerator_memory_total_bytes{instance="leaks",vendor="nvidia",device="0"}', values: 80e9x70}
      - {series: 'accelerator_memory_used_bytes{instance="starts",vendor="nvidia",device="0"}', values: 1e9x19 40e9x14 50e9x40}
      - {series: 'accelerator_memory_total_bytes{instance="starts",vendor="nvidia",device="0"}', values: 80e9x70}
      - {series: 'accelerator_memory_used_bytes{instance="peaks",vendor="nvidia",device="0"}', values: 40e9+1e9x9 40e9+2e9x9 40e9+2e9x9 40e9+3e9x9 40e9+3e9x9 40e9+3e9x9 40e9+3e9x9}
      - {series: 'accelerator_memory_total_bytes{instance="peaks",vendor="nvidia",device="0"}', values: 80e9x70}
      - {series: 'training_exporter_build_info{instance="leaks",host="gpu1"}', values: 1x70}
    alert_rule_test:
      - {eval_time: 40m, alertname: AcceleratorMemoryLeak, exp_alerts: []}
      - eval_time: 65m
        alertname: AcceleratorMemoryLeak
        exp_alerts:
          - exp_labels: {severity: warning, instance: leaks}
            exp_annotations:
              summary: Device memory keeps growing
              description: "leaks: device memory keeps growing (nvidia 0). Time left at this rate: 5h 35m 0s."
              duration_seconds: "20100"
              cards: "nvidia 0: 43.3GiB"
              host: gpu1
              dashboard_url: http://localhost:3000/d/training-devices?var-instance=leaks
              runbook_url: http://localhost:9606/runbooks#acceleratormemoryleak
              <<: {step: "", planned_steps: "", state: "", user: "", muted_until: ""}

  - name: memory held without work is told, also when its run is over; an empty or working card is not
    interval: 1m
    input_series:
      - {series: 'accelerator_memory_used_bytes{instance="held",vendor="nvidia",device="0"}', values: 60e9x40}
      - {series: 'accelerator_memory_total_bytes{instance="held",vendor="nvidia",device="0"}', values: 80e9x70}
      - {series: 'accelerator_utilization_ratio{instance="held",vendor="nvidia",device="0"}', values: 0x40}
      - {series: 'accelerator_memory_used_bytes{instance="zombie",vendor="nvidia",device="0"}', values: 60e9x40}
      - {series: 'accelerator_memory_total_bytes{instance="zombie",vendor="nvidia",device="0"}', values: 80e9x70}
      - {series: 'accelerator_utilization_ratio{instance="zombie",vendor="nvidia",device="0"}', values: 0x40}
      - {series: 'training_run_state{instance="zombie",origin="o",run="r",state="cancelled"}', values: 1x40}
      - {series: 'training_run_device{instance="zombie",origin="o",run="r",vendor="nvidia",device="0"}', values: 1x70}
      - {series: 'accelerator_memory_used_bytes{instance="empty",vendor="nvidia",device="0"}', values: 1e9x40}
      - {series: 'accelerator_memory_total_bytes{instance="empty",vendor="nvidia",device="0"}', values: 80e9x70}
      - {series: 'accelerator_utilization_ratio{instance="empty",vendor="nvidia",device="0"}', values: 0x40}
      - {series: 'accelerator_memory_used_bytes{instance="pauses",vendor="nvidia",device="0"}', values: 60e9x40}
      - {series: 'accelerator_memory_total_bytes{instance="pauses",vendor="nvidia",device="0"}', values: 80e9x70}
      - {series: 'accelerator_utilization_ratio{instance="pauses",vendor="nvidia",device="0"}', values: 0x19 0.9 0x19}
    alert_rule_test:
      - {eval_time: 29m, alertname: AcceleratorIdle, exp_alerts: []}
    promql_expr_test:
      - expr: &firing count by (alertname, instance) (ALERTS{alertstate="firing",alertname=~"Accelerator.*"})
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="AcceleratorIdle",instance="held"}', value: 1}
          - {labels: '{alertname="AcceleratorIdle",instance="zombie"}', value: 1}

  - name: utilization swings if it keeps crossing; a start, a pause or jitter is no swing
    interval: 1m
    input_series:
      - {series: 'accelerator_memory_used_bytes{instance="swings",vendor="nvidia",device="0"}', values: 60e9x20}
      - {series: 'accelerator_memory_total_bytes{instance="swings",vendor="nvidia",device="0"}', values: 80e9x70}
      - {series: 'accelerator_utilization_ratio{instance="swings",vendor="nvidia",device="0"}', values: 1 0 1 0 1 0.1 0.9 0 1 0 1 0 1 0.1 0.9 0 1 0 1 0 1}
      - {series: 'accelerator_memory_used_bytes{instance="pauses",vendor="nvidia",device="0"}', values: 60e9x20}
      - {series: 'accelerator_memory_total_bytes{instance="pauses",vendor="nvidia",device="0"}', values: 80e9x70}
      - {series: 'accelerator_utilization_ratio{instance="pauses",vendor="nvidia",device="0"}', values: 0x3 1x4 0x3 1x7}
      - {series: 'accelerator_memory_used_bytes{instance="bursts",vendor="nvidia",device="0"}', values: 60e9x20}
      - {series: 'accelerator_memory_total_bytes{instance="bursts",vendor="nvidia",device="0"}', values: 80e9x70}
      - {series: 'accelerator_utilization_ratio{instance="bursts",vendor="nvidia",device="0"}', values: 1x7 0 1 0 1 0 1 0 1x5}
      - {series: 'accelerator_memory_used_bytes{instance="jitters",vendor="nvidia",device="0"}', values: 60e9x20}
      - {series: 'accelerator_memory_total_bytes{instance="jitters",vendor="nvidia",device="0"}', values: 80e9x70}
      - {series: 'accelerator_utilization_ratio{instance="jitters",vendor="nvidia",device="0"}', values: 0.4 0.6 0.4 0.6 0.4 0.6 0.4 0.6 0.4 0.6 0.4 0.6 0.4 0.6 0.4 0.6 0.4 0.6 0.4 0.6 0.4}
    alert_rule_test:
      - {eval_time: 5m, alertname: AcceleratorUtilizationSwinging, exp_alerts: []}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: [{labels: '{alertname="AcceleratorUtilizationSwinging",instance="swings"}', value: 1}]

  - name: a list of cards is in order, and stops at eight with their number
    interval: 1m
    input_series:
      - {series: 'training_run_state{instance="a",origin="o",run="r",state="stalled"}', values: 1x1}
      - {series: 'training_run_device{instance="a",origin="o",run="r",vendor="amd",device="0"}', values: 1x1}
      - {series: 'accelerator_position{instance="a",vendor="amd",device="0"}', values: 0x1}
      - {series: 'training_run_device{instance="a",origin="o",run="r",vendor="amd",device="1"}', values: 1x1}
      - {series: 'accelerator_position{instance="a",vendor="amd",device="1"}', values: 1x1}
      - {series: 'training_run_device{instance="a",origin="o",run="r",vendor="amd",device="2"}', values: 1x1}
      - {series: 'accelerator_position{instance="a",vendor="amd",device="2"}', values: 2x1}
      - {series: 'training_run_device{instance="a",origin="o",run="r",vendor="amd",device="3"}', values: 1x1}
      - {series: 'accelerator_position{instance="a",vendor="amd",device="3"}', values: 3x1}
      - {series: 'training_run_device{instance="a",origin="o",run="r",vendor="amd",device="4"}', values: 1x1}
      - {series: 'accelerator_position{instance="a",vendor="amd",device="4"}', values: 4x1}
      - {series: 'training_run_device{instance="a",origin="o",run="r",vendor="amd",device="5"}', values: 1x1}
      - {series: 'accelerator_position{instance="a",vendor="amd",device="5"}', values: 5x1}
      - {series: 'training_run_device{instance="a",origin="o",run="r",vendor="amd",device="6"}', values: 1x1}
      - {series: 'accelerator_position{instance="a",vendor="amd",device="6"}', values: 6x1}
      - {series: 'training_run_device{instance="a",origin="o",run="r",vendor="amd",device="7"}', values: 1x1}
      - {series: 'accelerator_position{instance="a",vendor="amd",device="7"}', values: 7x1}
      - {series: 'training_run_device{instance="a",origin="o",run="r",vendor="amd",device="8"}', values: 1x1}
      - {series: 'accelerator_position{instance="a",vendor="amd",device="8"}', values: 8x1}
      - {series: 'training_run_device{instance="a",origin="o",run="r",vendor="amd",device="9"}', values: 1x1}
      - {series: 'accelerator_position{instance="a",vendor="amd",device="9"}', values: 9x1}
    promql_expr_test:
      - expr: group by (cards) (run:cards)
        eval_time: 1m
        exp_samples:
          - {labels: '{cards="amd 0: ; amd 1: ; amd 2: ; amd 3: ; amd 4: ; amd 5: ; amd 6: ; amd 7: ; ... (10)"}', value: 1}

  - name: a card on a node that cannot be scraped is still listed
    interval: 1m
    input_series:
      - {series: 'training_run_state{instance="a",origin="o",run="r",state="stalled"}', values: 0x1 1}
      - {series: 'training_run_info{instance="a",origin="o",run="r",job_id="7"}', values: 1x2}
      - {series: 'accelerator_job{instance="b",vendor="amd",device="0",job_id="7"}', values: 1 stale}
      - {series: 'up{job="training-exporter",instance="b"}', values: 1 0x1}
    promql_expr_test:
      - {expr: 'group by (cards) (run:cards)', eval_time: 2m, exp_samples: [{labels: '{cards="amd 0: "}', value: 1}]}
