# How runs stop. Each sample is a minute, and `firing` lists all that fires but the watchdog.
rule_files: [../rules/runs.yml, ../rules/accelerators.yml, ../rules/hardware.yml, ../rules/monitoring.yml]
group_eval_order: [training-runs, accelerator-use, accelerator-trends, accelerator-hardware, training-monitoring]
evaluation_interval: 1m
tests:
  - name: a stall says for how long, at which step and what the cards do, whatever the run is called
    interval: 1m
    input_series:
      - {series: 'training_run_state{instance="a",origin="n1",run="视觉/\"v2\" a\\b+c",state="running"}', values: 1x5 0x5}
      - {series: 'training_run_state{instance="a",origin="n1",run="视觉/\"v2\" a\\b+c",state="stalled"}', values: 0x5 1x5}
      - {series: 'training_run_state_since_timestamp_seconds{instance="a",origin="n1",run="视觉/\"v2\" a\\b+c"}', values: 0x5 360x5}
      - {series: 'training_last_progress_timestamp_seconds{instance="a",origin="n1",run="视觉/\"v2\" a\\b+c"}', values: 30x11}
      - {series: 'training_step{instance="a",origin="n1",run="视觉/\"v2\" a\\b+c"}', values: 1200000x11}
      - {series: 'training_planned_steps{instance="a",origin="n1",run="视觉/\"v2\" a\\b+c"}', values: 2000000x11}
      - {series: 'training_run_info{instance="a",origin="n1",run="视觉/\"v2\" a\\b+c",host="gpu1"}', values: 1x11}
      - {series: 'training_run_labels{instance="a",job="training-exporter",origin="n1",run="视觉/\"v2\" a\\b+c",label_team="cv"}', values: 1x11}
      - {series: 'training_run_device{instance="a",origin="n1",run="视觉/\"v2\" a\\b+c",vendor="nvidia",device="0"}', values: 1x11}
      - {series: 'training_run_device{instance="a",origin="n1",run="视觉/\"v2\" a\\b+c",vendor="nvidia",device="1"}', values: 1x11}
      - {series: 'accelerator_position{instance="a",vendor="nvidia",device="0"}', values: 0x11}
      - {series: 'accelerator_position{instance="a",vendor="nvidia",device="1"}', values: 1x11}
      - {series: 'accelerator_utilization_ratio{instance="a",vendor="nvidia",device="0"}', values: 0x11}
      - {series: 'accelerator_utilization_ratio{instance="a",vendor="nvidia",device="1"}', values: 1x11}
      - {series: 'accelerator_memory_used_bytes{instance="a",vendor="nvidia",device="0"}', values: 76450417869x11}
    alert_rule_test:
      - {eval_time: 5m, alertname: TrainingStalled, exp_alerts: []}
      - eval_time: 6m
        alertname: TrainingStalled
        exp_alerts:
          - exp_labels: {severity: critical, origin: n1, run: '视觉/"v2" a\b+c', label_team: cv, episode: "360"}
            exp_annotations:
              summary: A run stopped making progress
              description: >-
                视觉/"v2" a\b+c on n1 has made no progress for 5m 30s at step 1200000 of 2000000.
                Its cards: nvidia 0: 0% 71.2GiB; nvidia 1: 100%.
              host: gpu1
              step: "1200000"
              planned_steps: "2000000"
              state: stalled
              duration_seconds: "330"
              cards: "nvidia 0: 0% 71.2GiB; nvidia 1: 100%"
              dashboard_url: http://localhost:3000/d/training-run?var-origin=n1&var-run=%E8%A7%86%E8%A7%89%2F%22v2%22+a%5Cb%2Bc
              runbook_url: http://localhost:9606/runbooks#trainingstalled
              <<: [&unknown {user: "", log: "", checkpoint_step: "", checkpoint_age: "", checkpoint_age_seconds: "", muted_until: "", suspect: "", second_suspect: "", ranks: ""}, &not_over {ended_in_stall: "", cause: "", exit_status: "", signal: ""}]

  - name: the last word of a stall is how it ended, and a crash brings its cause
    interval: 1m
    input_series:
      - {series: 'training_run_state{origin="n1",run="r",state="stalled"}', values: 1x2 0x5}
      - {series: 'training_run_state{origin="n1",run="r",state="crashed"}', values: 0x2 1x5}
      - {series: 'training_run_state_since_timestamp_seconds{origin="n1",run="r"}', values: 0x2 180x5}
      - {series: 'training_run_failure_info{origin="n1",run="r",cause="communication",message="NCCL {{ timeout }}"}', values: _x3 1x5}
      - {series: 'training_run_device{origin="n1",run="r",vendor="amd",device="2"}', values: 1x8}
      - {series: 'accelerator_utilization_ratio{vendor="amd",device="2"}', values: 1x8}
    alert_rule_test:
      - {eval_time: 2m, alertname: TrainingCrashed, exp_alerts: []}
      - eval_time: 3m
        alertname: TrainingStalled
        exp_alerts:
          - exp_labels: {severity: critical, origin: n1, run: r, episode: "0"}
            exp_annotations:
              summary: A run stopped making progress
              description: "r on n1 has made no progress. Its cards: amd 2: 100%."
              cards: "amd 2: 100%"
              state: crashed
              dashboard_url: http://localhost:3000/d/training-run?var-origin=n1&var-run=r
              runbook_url: http://localhost:9606/runbooks#trainingstalled
              <<: [*unknown, *not_over, {host: "", step: "", planned_steps: "", duration_seconds: ""}]
      - eval_time: 3m
        alertname: TrainingCrashed
        exp_alerts:
          - exp_labels: {severity: critical, notify: once, origin: n1, run: r, cause: communication, episode: "180"}
            exp_annotations:
              summary: A run crashed
              description: "r on n1 crashed (communication). Its cards: amd 2: 100%. NCCL {{ timeout }}"
              cards: "amd 2: 100%"
              state: crashed
              cause: communication
              message: NCCL {{ timeout }}
              dashboard_url: http://localhost:3000/d/training-run?var-origin=n1&var-run=r
              runbook_url: http://localhost:9606/runbooks#trainingcrashed
              <<: [*unknown, {host: "", step: "", planned_steps: "", place: "", restarts: "", exit_status: "", signal: ""}]
      - {eval_time: 4m, alertname: TrainingStalled, exp_alerts: []}

  - name: each way of stopping has its alert; old, muted, cancelled and inactive runs have none
    interval: 1m
    input_series:
      - {series: 'training_run_state{origin="n1",run="ended",state="ended"}', values: 0 1x20}
      - {series: 'training_run_state{origin="n1",run="finished",state="finished"}', values: 0 1x20}
      - {series: 'training_run_state_since_timestamp_seconds{origin="n1",run="finished"}', values: 0 60x20}
      - {series: 'training_run_state{origin="n1",run="cancelled",state="cancelled"}', values: 1x21}
      - {series: 'training_run_state{origin="n1",run="inactive",state="inactive"}', values: 1x21}
      - {series: 'training_run_state{origin="n1",run="old",state="crashed"}', values: 1x21}
      - {series: 'training_run_historical{origin="n1",run="old"}', values: 1x21}
      - {series: 'training_run_state{origin="n1",run="yesterday",state="crashed"}', values: 1x21}
      - {series: 'training_run_state_since_timestamp_seconds{origin="n1",run="yesterday"}', values: -90000x21}
      - {series: 'training_run_state{origin="n1",run="muted",state="stalled"}', values: 1x21}
      - {series: 'training_run_muted_until_timestamp_seconds{origin="n1",run="muted"}', values: 600x21}
    alert_rule_test:
      - {eval_time: 0m, alertname: TrainingEnded, exp_alerts: []}
      - {eval_time: 0m, alertname: TrainingFinished, exp_alerts: []}
    promql_expr_test:
      - expr: &firing count by (alertname, origin, run) (ALERTS{alertstate="firing",alertname!="Watchdog"})
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="TrainingEnded",origin="n1",run="ended"}', value: 1}
          - {labels: '{alertname="TrainingFinished",origin="n1",run="finished"}', value: 1}
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="TrainingEnded",origin="n1",run="ended"}', value: 1}
          - {labels: '{alertname="TrainingStalled",origin="n1",run="muted"}', value: 1}

  - name: a run that never starts is told after its own grace
    interval: 1m
    input_series:
      - {series: 'training_run_state{origin="n1",run="r",state="starting"}', values: 1x15}
      - {series: 'training_run_state_since_timestamp_seconds{origin="n1",run="r"}', values: 0x15}
      - {series: 'training_stall_threshold_seconds{origin="n1",run="r"}', values: 600x15}
      - {series: 'training_run_state{origin="n1",run="going",state="running"}', values: 1x15}
      - {series: 'training_run_state_since_timestamp_seconds{origin="n1",run="going"}', values: 0x15}
      - {series: 'training_stall_threshold_seconds{origin="n1",run="going"}', values: 300x15}
    alert_rule_test:
      - {eval_time: 9m, alertname: TrainingNeverStarted, exp_alerts: []}
    promql_expr_test:
      - expr: *firing
        eval_time: 11m
        exp_samples: [{labels: '{alertname="TrainingNeverStarted",origin="n1",run="r"}', value: 1}]

  - name: readers that disagree page once, and the same name at another origin is another run
    interval: 1m
    input_series:
      - {series: 'training_run_state{instance="a",origin="nfs",run="r",state="crashed"}', values: 1x2 stale}
      - {series: 'training_run_state_since_timestamp_seconds{instance="a",origin="nfs",run="r"}', values: 5x2 stale}
      - {series: 'training_run_labels{instance="a",origin="nfs",run="r",label_team="x"}', values: 1x2 stale}
      - {series: 'training_run_failure_info{instance="a",origin="nfs",run="r",cause="killed"}', values: 1x2 stale}
      - {series: 'training_run_state{instance="b",origin="nfs",run="r",state="crashed"}', values: _ 1x5}
      - {series: 'training_run_state_since_timestamp_seconds{instance="b",origin="nfs",run="r"}', values: _ 50x5}
      - {series: 'training_run_labels{instance="b",origin="nfs",run="r",label_team="y"}', values: _ 1x5}
      - {series: 'training_run_failure_info{instance="b",origin="nfs",run="r",cause="exception"}', values: _ 1x5}
      - {series: 'training_run_state{instance="c",origin="nfs",run="r",state="stalled"}', values: 1x6}
      - {series: 'training_run_state{instance="late",origin="nfs",run="r",state="inactive"}', values: 1x6}
      - {series: 'training_run_historical{instance="late",origin="nfs",run="r"}', values: 1x6}
      - {series: 'training_run_state{instance="d",origin="n2",run="r",state="running"}', values: 1x6}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname!="Watchdog",run="r"}[1h]) > bool 0
        eval_time: 6m
        exp_samples:
          - labels: '{alertname="TrainingCrashed",alertstate="firing",severity="critical",notify="once",origin="nfs",run="r",label_team="x",cause="killed",episode="5"}'
            value: 1

  - name: a second stall is a new alert, so Alertmanager cannot take it for a repeat
    interval: 1m
    input_series:
      - {series: 'training_run_state{origin="n1",run="r",state="stalled"}', values: 1 1 0 0 0 1}
      - {series: 'training_run_state{origin="n1",run="r",state="running"}', values: 0 0 1 1 1 0}
      - {series: 'training_run_state_since_timestamp_seconds{origin="n1",run="r"}', values: 0 0 120 120 120 300}
    alert_rule_test:
      - {eval_time: 3m, alertname: TrainingStalled, exp_alerts: []}
    promql_expr_test:
      - expr: count by (episode) (count_over_time(ALERTS{alertname="TrainingStalled"}[1h]))
        eval_time: 5m
        exp_samples: [{labels: '{episode="0"}', value: 1}, {labels: '{episode="300"}', value: 1}]

  - name: a stall outlasts its exporter being down or catching up, but not its folder being deleted
    interval: 1m
    input_series:
      - {series: 'training_run_state{instance="a",origin="n1",run="r",state="stalled"}', values: 1x2 stale _x27 1x2}
      - {series: 'up{job="training-exporter",instance="a"}', values: 1x2 0x19 1x10}
      - {series: 'training_exporter_ready{instance="a"}', values: 1x2 stale _x19 0x7 1x2}
      - {series: 'training_run_state{instance="b",origin="n2",run="deleted",state="stalled"}', values: 1x2 stale}
      - {series: 'up{job="training-exporter",instance="b"}', values: 1x33}
    promql_expr_test:
      - expr: max(count_over_time(ALERTS{alertname="TrainingStalled",run="r"}[1h]))
        eval_time: 32m
        exp_samples: [{labels: '{}', value: 33}]
      - {expr: 'ALERTS{run="deleted"}', eval_time: 10m, exp_samples: []}

  - name: a reader that is behind raises no stall while another sees later steps
    interval: 1m
    input_series:
      - {series: 'training_run_state{instance="behind",origin="nfs",run="r",state="stalled"}', values: 1x9}
      - {series: 'training_last_progress_timestamp_seconds{instance="behind",origin="nfs",run="r"}', values: -600x9}
      - {series: 'training_run_state{instance="current",origin="nfs",run="r",state="running"}', values: 1x7 0 0}
      - {series: 'training_run_state{instance="current",origin="nfs",run="r",state="stalled"}', values: 0x7 1 1}
      - {series: 'training_last_progress_timestamp_seconds{instance="current",origin="nfs",run="r"}', values: 0+60x2 120x6}
    alert_rule_test:
      - {eval_time: 7m, alertname: TrainingStalled, exp_alerts: []}
    promql_expr_test:
      - expr: *firing
        eval_time: 8m
        exp_samples: [{labels: '{alertname="TrainingStalled",origin="nfs",run="r"}', value: 1}]
