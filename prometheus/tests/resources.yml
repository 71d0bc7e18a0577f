# What a run needs to go on: checkpoints, disk and host memory. Each sample is a minute.
rule_files: [../rules/runs.yml, ../rules/accelerators.yml, ../rules/hardware.yml, ../rules/monitoring.yml]
group_eval_order: [training-runs, accelerator-use, accelerator-trends, accelerator-hardware, training-monitoring]
evaluation_interval: 1m
tests:
  - name: a checkpoint is overdue by the run's own pace, counted from a resume
    interval: 1m
    input_series:
      - {series: 'training_run_state{origin="n1",run="late",state="running"}', values: 1x50}
      - {series: 'training_last_checkpoint_timestamp_seconds{origin="n1",run="late"}', values: 0x50}
      - {series: 'training_checkpoint_interval_seconds{origin="n1",run="late"}', values: 900x50}
      - {series: 'training_run_state{origin="n1",run="resumed",state="running"}', values: 1x50}
      - {series: 'training_last_checkpoint_timestamp_seconds{origin="n1",run="resumed"}', values: -50000x50}
      - {series: 'training_checkpoint_interval_seconds{origin="n1",run="resumed"}', values: 1200x50}
      - {series: 'training_run_state_since_timestamp_seconds{origin="n1",run="resumed"}', values: 0x50}
      - {series: 'training_run_state{origin="n1",run="long epochs",state="running"}', values: 1x50}
      - {series: 'training_last_checkpoint_timestamp_seconds{origin="n1",run="long epochs"}', values: -30000x50}
      - {series: 'training_run_start_timestamp_seconds{origin="n1",run="long epochs"}', values: -66000x50}
      - {series: 'training_run_state{origin="n1",run="saves none",state="running"}', values: 1x50}
    alert_rule_test:
      - {eval_time: 44m, alertname: TrainingCheckpointOverdue, exp_alerts: []}
    promql_expr_test:
      - expr: &firing count by (alertname, run) (ALERTS{alertstate="firing",alertname!="Watchdog"})
        eval_time: 46m
        exp_samples: [{labels: '{alertname="TrainingCheckpointOverdue",run="late"}', value: 1}]

  - name: a disk is filling if it is nearly full, or low and falling, under a run that is going
    interval: 1m
    input_series:
      - {series: 'training_run_state{origin="n1",run="falling",state="running"}', values: 1x20}
      - {series: 'training_filesystem_avail_bytes{origin="n1",run="falling"}', values: 100e9-1e9x20}
      - {series: 'training_filesystem_size_bytes{origin="n1",run="falling"}', values: 1000e9x20}
      - {series: 'training_run_state{origin="n1",run="roomy",state="running"}', values: 1x20}
      - {series: 'training_filesystem_avail_bytes{origin="n1",run="roomy"}', values: 800e9x9 600e9x10}
      - {series: 'training_filesystem_size_bytes{origin="n1",run="roomy"}', values: 1000e9x20}
      - {series: 'training_run_state{origin="n1",run="low but steady",state="running"}', values: 1x20}
      - {series: 'training_filesystem_avail_bytes{origin="n1",run="low but steady"}', values: 50e9x20}
      - {series: 'training_filesystem_size_bytes{origin="n1",run="low but steady"}', values: 1000e9x20}
      - {series: 'training_run_state{origin="n1",run="full",state="running"}', values: 1x20}
      - {series: 'training_filesystem_avail_bytes{origin="n1",run="full"}', values: 5e9x9 1e8x10}
      - {series: 'training_run_state{origin="n1",run="over",state="cancelled"}', values: 1x20}
      - {series: 'training_filesystem_avail_bytes{origin="n1",run="over"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: TrainingDiskFillingUp, exp_alerts: []}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="TrainingDiskFillingUp",run="falling"}', value: 1}
          - {labels: '{alertname="TrainingDiskFillingUp",run="full"}', value: 1}

  - name: host memory leaks if its floor keeps rising fast enough to run out
    interval: 1m
    input_series:
      - {series: 'training_exporter_host_memory_available_bytes{instance="a"}', values: 60e9x65}
      - {series: 'training_run_state{instance="a",origin="n1",run="leak",state="running"}', values: 1x65}
      - {series: 'training_run_resident_memory_bytes{instance="a",origin="n1",run="leak"}', values: 10e9+2e8x65}
      - {series: 'training_run_state{instance="a",origin="n1",run="creep",state="running"}', values: 1x65}
      - {series: 'training_run_resident_memory_bytes{instance="a",origin="n1",run="creep"}', values: 10e9+5e6x65}
      - {series: 'training_run_state{instance="a",origin="n1",run="fills a cache",state="running"}', values: 1x65}
      - {series: 'training_run_resident_memory_bytes{instance="a",origin="n1",run="fills a cache"}', values: 1e9+3e9x10 31e9x54}
    alert_rule_test:
      - {eval_time: 40m, alertname: TrainingHostMemoryLeak, exp_alerts: []}
      - eval_time: 65m
        alertname: TrainingHostMemoryLeak
        exp_alerts:
          - exp_labels: {severity: warning, origin: n1, run: leak, episode: "0"}
            exp_annotations:
              summary: A run's host memory keeps growing
              description: "The host memory of leak on n1 keeps growing and is now 21.42GiB. Time left at this rate: 5h 0m 0s."
              value: 21.42GiB
              duration_seconds: "18000"
              state: running
              dashboard_url: http://localhost:3000/d/training-run?var-origin=n1&var-run=leak
              runbook_url: http://localhost:9606/runbooks#traininghostmemoryleak
              <<: {host: "", step: "", planned_steps: "", user: "", log: "", checkpoint_step: "", checkpoint_age: "", checkpoint_age_seconds: "", muted_until: "", suspect: "", second_suspect: "", ranks: ""}
