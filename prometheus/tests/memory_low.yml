# Device memory that empties. Each sample is a minute, and the drop comes at 5m.
rule_files: [../rules/runs.yml, ../rules/accelerators.yml, ../rules/hardware.yml, ../rules/monitoring.yml]
group_eval_order: [training-runs, accelerator-use, accelerator-trends, accelerator-hardware, training-monitoring]
evaluation_interval: 1m
tests:
  - name: under a run that should be going it is one critical alert, however many cards and nodes
    interval: 1m
    input_series:
      - {series: 'accelerator_memory_used_bytes{instance="a",vendor="nvidia",device="0"}', values: 60e9x4 1e9x30}
      - {series: 'accelerator_memory_total_bytes{instance="a",vendor="nvidia",device="0"}', values: 80e9x70}
      - {series: 'accelerator_memory_used_bytes{instance="a",vendor="nvidia",device="1"}', values: 60e9x4 1e9x30}
      - {series: 'accelerator_memory_total_bytes{instance="a",vendor="nvidia",device="1"}', values: 80e9x70}
      - {series: 'accelerator_memory_used_bytes{instance="worker",vendor="nvidia",device="0"}', values: 60e9x4 1e9x30}
      - {series: 'accelerator_memory_total_bytes{instance="worker",vendor="nvidia",device="0"}', values: 80e9x70}
      - {series: 'training_run_state{instance="a",origin="o",run="r",state="running"}', values: 1x30}
      - {series: 'training_run_device{instance="a",origin="o",run="r",vendor="nvidia",device="0"}', values: 1x70}
      - {series: 'training_run_device{instance="a",origin="o",run="r",vendor="nvidia",device="1"}', values: 1x70}
      - {series: 'training_run_info{instance="a",origin="o",run="r",job_id="77"}', values: 1x70}
      - {series: 'accelerator_job{instance="a",vendor="nvidia",device="0",job_id="77"}', values: 1x70}
      - {series: 'accelerator_job{instance="worker",vendor="nvidia",device="0",job_id="77"}', values: 1x70}
      - {series: 'accelerator_position{instance="a",vendor="nvidia",device="0"}', values: 0x30}
      - {series: 'accelerator_position{instance="a",vendor="nvidia",device="1"}', values: 1x30}
      - {series: 'accelerator_position{instance="worker",vendor="nvidia",device="0"}', values: 0x30}
      - {series: 'accelerator_utilization_ratio{instance="worker",vendor="nvidia",device="0"}', values: 1x4 0x30}
    alert_rule_test:
      - {eval_time: 4m, alertname: AcceleratorMemoryLow, exp_alerts: []}
      - eval_time: 6m
        alertname: AcceleratorMemoryLow
        exp_alerts:
          - exp_labels: {severity: critical, notify: once, origin: o, run: r, episode: "0"}
            exp_annotations:
              summary: Device memory emptied under a run
              description: >-
                r on o: device memory fell to 1% (a nvidia 0; a nvidia 1; worker nvidia 0).
                The run should still be going, so a process of it has probably died.
              value: 1%
              cards: "a nvidia 0: 0.9GiB; a nvidia 1: 0.9GiB; worker nvidia 0: 0% 0.9GiB"
              state: running
              dashboard_url: http://localhost:3000/d/training-run?var-origin=o&var-run=r
              runbook_url: http://localhost:9606/runbooks#acceleratormemorylow
              <<: {host: "", step: "", planned_steps: "", user: "", muted_until: ""}

  - name: with no run to name it is one warning for the node, on a 32 GiB Ascend card too
    interval: 1m
    input_series:
      - {series: 'accelerator_memory_used_bytes{instance="a",vendor="nvidia",device="0"}', values: 60e9x4 1e9x30}
      - {series: 'accelerator_memory_total_bytes{instance="a",vendor="nvidia",device="0"}', values: 80e9x70}
      - {series: 'accelerator_memory_used_bytes{instance="a",vendor="nvidia",device="1"}', values: 60e9x4 1e9x30}
      - {series: 'accelerator_memory_total_bytes{instance="a",vendor="nvidia",device="1"}', values: 80e9x70}
      - {series: 'accelerator_memory_used_bytes{instance="npu",vendor="ascend",device="0"}', values: 30e9x4 4.2e9x30}
      - {series: 'accelerator_memory_total_bytes{instance="npu",vendor="ascend",device="0"}', values: 34e9x30}
      - {series: 'accelerator_memory_used_bytes{instance="small-job",vendor="nvidia",device="0"}', values: 9e9x4 0x30}
      - {series: 'accelerator_memory_total_bytes{instance="small-job",vendor="nvidia",device="0"}', values: 80e9x70}
      - {series: 'training_exporter_build_info{instance="npu",host="atlas"}', values: 1x30}
    promql_expr_test:
      - expr: &firing count by (alertname, severity, run, instance) (ALERTS{alertstate="firing",alertname=~"Accelerator.*"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="AcceleratorMemoryLow",severity="warning",instance="a"}', value: 1}
          - {labels: '{alertname="AcceleratorMemoryLow",severity="warning",instance="npu"}', value: 1}
          - {labels: '{alertname="AcceleratorMemoryLow",severity="warning",instance="small-job"}', value: 1}
      - {expr: *firing, eval_time: 30m, exp_samples: []}

  - name: a worker's card is joined by its job to the latest run that has it, seen by two readers
    interval: 1m
    input_series:
      - {series: 'accelerator_memory_used_bytes{instance="worker",vendor="nvidia",device="0"}', values: 60e9x4 1e9x30}
      - {series: 'accelerator_memory_total_bytes{instance="worker",vendor="nvidia",device="0"}', values: 80e9x70}
      - {series: 'accelerator_job{instance="worker",vendor="nvidia",device="0",job_id="77"}', values: 1x70}
      - {series: 'training_run_state{instance="x",origin="o",run="sft",state="running"}', values: 1x30}
      - {series: 'training_run_info{instance="x",origin="o",run="sft",job_id="77"}', values: 1x70}
      - {series: 'training_run_state{instance="y",origin="o",run="sft",state="running"}', values: 1x30}
      - {series: 'training_run_info{instance="y",origin="o",run="sft",job_id="77"}', values: 1x70}
      - {series: 'training_last_progress_timestamp_seconds{instance="x",origin="o",run="sft"}', values: 200x30}
      - {series: 'training_run_state{instance="x",origin="o",run="pretrain",state="finished"}', values: 1x30}
      - {series: 'training_run_info{instance="x",origin="o",run="pretrain",job_id="77"}', values: 1x70}
      - {series: 'training_run_state_since_timestamp_seconds{instance="x",origin="o",run="pretrain"}', values: -9000x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples: [{labels: '{alertname="AcceleratorMemoryLow",severity="critical",run="sft"}', value: 1}]

  - name: a job that dies while its node cannot be scraped is still noticed
    interval: 1m
    input_series:
      - {series: 'accelerator_memory_used_bytes{instance="a",vendor="nvidia",device="0"}', values: 60e9x4 stale _ _ 1e9x10}
      - {series: 'accelerator_memory_total_bytes{instance="a",vendor="nvidia",device="0"}', values: 80e9x4 stale _ _ 80e9x10}
      - {series: 'up{job="training-exporter",instance="a"}', values: 1x4 0x2 1x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: [{labels: '{alertname="AcceleratorMemoryLow",severity="warning",instance="a"}', value: 1}]

  - name: it is silent wherever an empty card is no news
    interval: 1m
    input_series:
      - {series: 'accelerator_memory_used_bytes{instance="idle",vendor="nvidia",device="0"}', values: 1e9x30}
      - {series: 'accelerator_memory_total_bytes{instance="idle",vendor="nvidia",device="0"}', values: 80e9x70}
      - {series: 'accelerator_memory_used_bytes{instance="idle-npu",vendor="ascend",device="0"}', values: 4.2e9x4 3.3e9x30}
      - {series: 'accelerator_memory_total_bytes{instance="idle-npu",vendor="ascend",device="0"}', values: 34e9x30}
      - {series: 'accelerator_memory_used_bytes{instance="small-model",vendor="nvidia",device="0"}', values: 9e9x4 7e9x30}
      - {series: 'accelerator_memory_total_bytes{instance="small-model",vendor="nvidia",device="0"}', values: 80e9x70}
      - {series: 'training_run_state{instance="small-model",origin="o",run="small",state="running"}', values: 1x30}
      - {series: 'training_run_device{instance="small-model",origin="o",run="small",vendor="nvidia",device="0"}', values: 1x70}
      # A clean finish, and the next run slow to start on the same card.
      - {series: 'accelerator_memory_used_bytes{instance="finish",vendor="nvidia",device="0"}', values: 60e9x4 1e9x30}
      - {series: 'accelerator_memory_total_bytes{instance="finish",vendor="nvidia",device="0"}', values: 80e9x70}
      - {series: 'training_run_state{instance="finish",origin="o",run="first",state="running"}', values: 1x4 0x30}
      - {series: 'training_run_state{instance="finish",origin="o",run="first",state="finished"}', values: 0x4 1x30}
      - {series: 'training_run_device{instance="finish",origin="o",run="first",vendor="nvidia",device="0"}', values: 1x70}
      - {series: 'training_run_state{instance="finish",origin="o",run="next",state="starting"}', values: _x6 1x30}
      - {series: 'training_run_device{instance="finish",origin="o",run="next",vendor="nvidia",device="0"}', values: _x6 1x30}
      # The same, with a scrape that fails while the next run starts.
      - {series: 'accelerator_memory_used_bytes{instance="gap",vendor="nvidia",device="0"}', values: 60e9x4 1e9x3 stale 1e9x20}
      - {series: 'accelerator_memory_total_bytes{instance="gap",vendor="nvidia",device="0"}', values: 80e9x70}
      - {series: 'training_run_state{instance="gap",origin="o",run="before",state="finished"}', values: 0x4 1x30}
      - {series: 'training_run_device{instance="gap",origin="o",run="before",vendor="nvidia",device="0"}', values: 1x70}
      - {series: 'training_run_state{instance="gap",origin="o",run="after",state="starting"}', values: _x5 1x30}
      - {series: 'training_run_device{instance="gap",origin="o",run="after",vendor="nvidia",device="0"}', values: _x5 1x30}
      # A finish where the exporter cannot see the processes.
      - {series: 'accelerator_memory_used_bytes{instance="container",vendor="nvidia",device="0"}', values: 60e9x4 1e9x30}
      - {series: 'accelerator_memory_total_bytes{instance="container",vendor="nvidia",device="0"}', values: 80e9x70}
      - {series: 'training_run_state{instance="container",origin="o",run="unjoined",state="running"}', values: 1x4 0x30}
      - {series: 'training_run_state{instance="container",origin="o",run="unjoined",state="finished"}', values: 0x4 1x30}
      # A crash, which has its own alert, and a resume that has not filled the card yet.
      - {series: 'accelerator_memory_used_bytes{instance="resume",vendor="nvidia",device="0"}', values: 60e9x4 1e9x30}
      - {series: 'accelerator_memory_total_bytes{instance="resume",vendor="nvidia",device="0"}', values: 80e9x70}
      - {series: 'training_run_state{instance="resume",origin="o",run="resumed",state="running"}', values: 1x4 0 0 1x30}
      - {series: 'training_run_state{instance="resume",origin="o",run="resumed",state="crashed"}', values: 0x4 1 1 0x30}
      - {series: 'training_run_device{instance="resume",origin="o",run="resumed",vendor="nvidia",device="0"}', values: 1x70}
      # A relaunch on another card, too quick for a verdict.
      - {series: 'accelerator_memory_used_bytes{instance="move",vendor="nvidia",device="0"}', values: 60e9x4 1e9x30}
      - {series: 'accelerator_memory_total_bytes{instance="move",vendor="nvidia",device="0"}', values: 80e9x70}
      - {series: 'accelerator_memory_used_bytes{instance="move",vendor="nvidia",device="1"}', values: 1e9x4 60e9x30}
      - {series: 'accelerator_memory_total_bytes{instance="move",vendor="nvidia",device="1"}', values: 80e9x70}
      - {series: 'training_run_state{instance="move",origin="o",run="moved",state="running"}', values: 1x30}
      - {series: 'training_run_device{instance="move",origin="o",run="moved",vendor="nvidia",device="0"}', values: 1x70}
      - {series: 'training_run_device{instance="move",origin="o",run="moved",vendor="nvidia",device="1"}', values: _x5 1x30}
      # One run of a sweep finishes on a worker while another of the same job goes on.
      - {series: 'accelerator_memory_used_bytes{instance="sweep",vendor="nvidia",device="0"}', values: 60e9x4 1e9x30}
      - {series: 'accelerator_memory_total_bytes{instance="sweep",vendor="nvidia",device="0"}', values: 80e9x70}
      - {series: 'accelerator_job{instance="sweep",vendor="nvidia",device="0",job_id="88"}', values: 1x70}
      - {series: 'training_run_state{instance="reader",origin="o",run="trial-1",state="finished"}', values: 0x4 1x30}
      - {series: 'training_run_info{instance="reader",origin="o",run="trial-1",job_id="88"}', values: 1x70}
      - {series: 'training_run_state{instance="reader",origin="o",run="trial-2",state="running"}', values: 1x30}
      - {series: 'training_run_info{instance="reader",origin="o",run="trial-2",job_id="88"}', values: 1x70}
      - {series: 'training_last_progress_timestamp_seconds{instance="reader",origin="o",run="trial-2"}', values: 10+60x30}
      - {series: 'accelerator_memory_used_bytes{instance="mute",vendor="nvidia",device="0"}', values: 60e9x4 1e9x30}
      - {series: 'accelerator_memory_total_bytes{instance="mute",vendor="nvidia",device="0"}', values: 80e9x70}
      - {series: 'training_run_state{instance="mute",origin="o",run="muted",state="running"}', values: 1x30}
      - {series: 'training_run_device{instance="mute",origin="o",run="muted",vendor="nvidia",device="0"}', values: 1x70}
      - {series: 'training_run_muted_until_timestamp_seconds{instance="mute",origin="o",run="muted"}', values: 9000x30}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing",alertname="AcceleratorMemoryLow"}[1h])', eval_time: 30m, exp_samples: []}

  - name: on a shared card, only a run that lost its own memory is told
    interval: 1m
    input_series:
      - {series: 'accelerator_memory_used_bytes{instance="a",vendor="nvidia",device="0"}', values: 60e9x4 5e9x30}
      - {series: 'accelerator_memory_total_bytes{instance="a",vendor="nvidia",device="0"}', values: 80e9x30}
      - {series: 'training_run_device{instance="a",origin="o",run="small",vendor="nvidia",device="0"}', values: 1x30}
      - {series: 'training_run_device_memory_bytes{instance="a",origin="o",run="small",vendor="nvidia",device="0"}', values: 5e9x2 5.5e9 5e9x30}
      - {series: 'training_run_state{instance="a",origin="o",run="small",state="running"}', values: 1x30}
      - {series: 'training_run_device{instance="a",origin="o",run="died",vendor="nvidia",device="0"}', values: 1x30}
      - {series: 'training_run_device_memory_bytes{instance="a",origin="o",run="died",vendor="nvidia",device="0"}', values: 55e9x4 stale}
      - {series: 'training_run_state{instance="a",origin="o",run="died",state="running"}', values: 1x30}
      # The other ranks keep a context on the card of the one that died.
      - {series: 'accelerator_memory_used_bytes{instance="b",vendor="nvidia",device="0"}', values: 60e9x4 3e9x30}
      - {series: 'accelerator_memory_total_bytes{instance="b",vendor="nvidia",device="0"}', values: 80e9x30}
      - {series: 'training_run_device{instance="b",origin="o",run="lost-a-rank",vendor="nvidia",device="0"}', values: 1x30}
      - {series: 'training_run_device_memory_bytes{instance="b",origin="o",run="lost-a-rank",vendor="nvidia",device="0"}', values: 60e9x4 3e9x30}
      - {series: 'training_run_state{instance="b",origin="o",run="lost-a-rank",state="running"}', values: 1x30}
      # A driver that gives no memory per process.
      - {series: 'accelerator_memory_used_bytes{instance="c",vendor="nvidia",device="0"}', values: 60e9x4 5e9x30}
      - {series: 'accelerator_memory_total_bytes{instance="c",vendor="nvidia",device="0"}', values: 80e9x30}
      - {series: 'training_run_device{instance="c",origin="o",run="unmeasured",vendor="nvidia",device="0"}', values: 1x30}
      - {series: 'training_run_state{instance="c",origin="o",run="unmeasured",state="running"}', values: 1x30}
      - {series: 'training_run_device{instance="c",origin="o",run="neighbour",vendor="nvidia",device="0"}', values: 1x30}
      - {series: 'training_run_state{instance="c",origin="o",run="neighbour",state="running"}', values: 1x4 0x30}
      - {series: 'training_run_state{instance="c",origin="o",run="neighbour",state="finished"}', values: 0x4 1x30}
      - {series: 'training_run_state_since_timestamp_seconds{instance="c",origin="o",run="neighbour"}', values: 0x4 290x30}
      - {series: 'accelerator_memory_used_bytes{instance="d",vendor="nvidia",device="0"}', values: 60e9x4 1e9 1e9 60e9x3 1e9x20}
      - {series: 'accelerator_memory_total_bytes{instance="d",vendor="nvidia",device="0"}', values: 80e9x30}
      - {series: 'training_run_device{instance="d",origin="o",run="earlier",vendor="nvidia",device="0"}', values: 1x30}
      - {series: 'training_run_state{instance="d",origin="o",run="earlier",state="running"}', values: 1x4 0x30}
      - {series: 'training_run_state{instance="d",origin="o",run="earlier",state="finished"}', values: 0x4 1x30}
      - {series: 'training_run_state_since_timestamp_seconds{instance="d",origin="o",run="earlier"}', values: 0x4 290x30}
      - {series: 'training_run_device{instance="d",origin="o",run="died-later",vendor="nvidia",device="0"}', values: _x6 1x30}
      - {series: 'training_run_state{instance="d",origin="o",run="died-later",state="running"}', values: _x6 1x30}
    promql_expr_test:
      - expr: &ever group by (run, instance) (count_over_time(ALERTS{alertstate="firing",alertname=~"Accelerator.*"}[1h]))
        eval_time: 30m
        exp_samples:
          - {labels: '{run="died"}', value: 1}
          - {labels: '{run="lost-a-rank"}', value: 1}
          - {labels: '{run="died-later"}', value: 1}

  - name: with MIG the instances count, and the card that adds them up does not
    interval: 1m
    input_series:
      - {series: 'accelerator_memory_used_bytes{instance="a",vendor="nvidia",device="3"}', values: 35e9x4 5e9x30}
      - {series: 'accelerator_memory_total_bytes{instance="a",vendor="nvidia",device="3"}', values: 80e9x30}
      - {series: 'accelerator_memory_used_bytes{instance="a",vendor="nvidia",device="3/0"}', values: 30e9x4 1e8x30}
      - {series: 'accelerator_memory_total_bytes{instance="a",vendor="nvidia",device="3/0"}', values: 40e9x30}
      - {series: 'accelerator_memory_used_bytes{instance="a",vendor="nvidia",device="3/1"}', values: 5e9x30}
      - {series: 'accelerator_memory_total_bytes{instance="a",vendor="nvidia",device="3/1"}', values: 40e9x30}
      - {series: 'training_run_device{instance="a",origin="o",run="finished",vendor="nvidia",device="3/0"}', values: 1x30}
      - {series: 'training_run_state{instance="a",origin="o",run="finished",state="running"}', values: 1x4 0x30}
      - {series: 'training_run_state{instance="a",origin="o",run="finished",state="finished"}', values: 0x4 1x30}
      - {series: 'training_run_state_since_timestamp_seconds{instance="a",origin="o",run="finished"}', values: 0x4 290x30}
      - {series: 'training_run_device{instance="a",origin="o",run="small",vendor="nvidia",device="3/1"}', values: 1x30}
      - {series: 'training_run_state{instance="a",origin="o",run="small",state="running"}', values: 1x30}
      - {series: 'training_run_device{instance="a",origin="o",run="small",vendor="nvidia",device="3"}', values: 1x30}
      - {series: 'accelerator_memory_used_bytes{instance="b",vendor="nvidia",device="3"}', values: 30e9x4 1e8x30}
      - {series: 'accelerator_memory_total_bytes{instance="b",vendor="nvidia",device="3"}', values: 80e9x30}
      - {series: 'accelerator_memory_used_bytes{instance="b",vendor="nvidia",device="3/0"}', values: 30e9x4 1e8x30}
      - {series: 'accelerator_memory_total_bytes{instance="b",vendor="nvidia",device="3/0"}', values: 40e9x30}
      - {series: 'training_run_device{instance="b",origin="o",run="died",vendor="nvidia",device="3/0"}', values: 1x30}
      - {series: 'training_run_state{instance="b",origin="o",run="died",state="running"}', values: 1x30}
    promql_expr_test:
      - expr: *ever
        eval_time: 30m
        exp_samples:
          - {labels: '{run="died"}', value: 1}
