# Anomalies that the exporter has judged. Each sample is a minute.
rule_files: [../rules/runs.yml, ../rules/accelerators.yml, ../rules/hardware.yml, ../rules/monitoring.yml]
group_eval_order: [training-runs, accelerator-use, accelerator-trends, accelerator-hardware, training-monitoring]
evaluation_interval: 1m
tests:
  - name: each kind fires its own alert at the first evaluation, and is over after the hold
    interval: 1m
    input_series:
      - {series: 'training_anomaly_last_timestamp_seconds{origin="n1",run="loss_spike",kind="loss_spike",tag="t"}', values: _ 50x20}
      - {series: 'training_anomaly_last_timestamp_seconds{origin="n1",run="loss_divergence",kind="loss_divergence",tag="t"}', values: _ 50x20}
      - {series: 'training_anomaly_last_timestamp_seconds{origin="n1",run="loss_not_finite",kind="loss_not_finite",tag="t"}', values: _ 50x20}
      - {series: 'training_anomaly_last_timestamp_seconds{origin="n1",run="loss_collapse",kind="loss_collapse",tag="t"}', values: _ 50x20}
      - {series: 'training_anomaly_last_timestamp_seconds{origin="n1",run="gradient_explosion",kind="gradient_explosion",tag="t"}', values: _ 50x20}
      - {series: 'training_anomaly_last_timestamp_seconds{origin="n1",run="overflow",kind="overflow",tag="t"}', values: _ 50x20}
      - {series: 'training_anomaly_last_timestamp_seconds{origin="n1",run="reward_collapse",kind="reward_collapse",tag="t"}', values: _ 50x20}
      - {series: 'training_anomaly_last_timestamp_seconds{origin="n1",run="out_of_bounds",kind="out_of_bounds",tag="t"}', values: _ 50x20}
      - {series: 'training_anomaly_last_timestamp_seconds{origin="n1",run="slowdown",kind="slowdown",tag="t"}', values: _ 50x20}
      - {series: 'training_anomaly_last_timestamp_seconds{origin="n1",run="gradient_vanishing",kind="gradient_vanishing",tag="t"}', values: _ 50x20}
      - {series: 'training_anomaly_last_timestamp_seconds{origin="n1",run="frozen_weights",kind="frozen_weights",tag="t"}', values: _ 50x20}
      - {series: 'training_anomaly_last_timestamp_seconds{origin="n1",run="weight_growth",kind="weight_growth",tag="t"}', values: _ 50x20}
      - {series: 'training_anomaly_last_timestamp_seconds{origin="n1",run="loss_oscillation",kind="loss_oscillation",tag="t"}', values: _ 50x20}
      - {series: 'training_anomaly_last_timestamp_seconds{origin="n1",run="loss_plateau",kind="loss_plateau",tag="t"}', values: _ 50x20}
      - {series: 'training_anomaly_last_timestamp_seconds{origin="n1",run="overfitting",kind="overfitting",tag="t"}', values: _ 50x20}
      - {series: 'training_anomaly_last_timestamp_seconds{origin="n1",run="learning_rate",kind="learning_rate",tag="t"}', values: _ 50x20}
    promql_expr_test:
      - expr: &firing count by (alertname, severity, run) (ALERTS{alertstate="firing",alertname!="Watchdog"})
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="TrainingLossSpike",severity="warning",run="loss_spike"}', value: 1}
          - {labels: '{alertname="TrainingLossDiverging",severity="critical",run="loss_divergence"}', value: 1}
          - {labels: '{alertname="TrainingLossNotFinite",severity="critical",run="loss_not_finite"}', value: 1}
          - {labels: '{alertname="TrainingLossCollapsed",severity="critical",run="loss_collapse"}', value: 1}
          - {labels: '{alertname="TrainingGradientExplosion",severity="warning",run="gradient_explosion"}', value: 1}
          - {labels: '{alertname="TrainingOverflow",severity="warning",run="overflow"}', value: 1}
          - {labels: '{alertname="TrainingRewardCollapse",severity="warning",run="reward_collapse"}', value: 1}
          - {labels: '{alertname="TrainingOutOfBounds",severity="warning",run="out_of_bounds"}', value: 1}
          - {labels: '{alertname="TrainingSlowdown",severity="warning",run="slowdown"}', value: 1}
          - {labels: '{alertname="TrainingGradientVanishing",severity="info",run="gradient_vanishing"}', value: 1}
          - {labels: '{alertname="TrainingFrozenWeights",severity="info",run="frozen_weights"}', value: 1}
          - {labels: '{alertname="TrainingWeightGrowth",severity="info",run="weight_growth"}', value: 1}
          - {labels: '{alertname="TrainingLossOscillation",severity="info",run="loss_oscillation"}', value: 1}
          - {labels: '{alertname="TrainingLossPlateau",severity="info",run="loss_plateau"}', value: 1}
          - {labels: '{alertname="TrainingOverfitting",severity="info",run="overfitting"}', value: 1}
          - {labels: '{alertname="TrainingLearningRate",severity="info",run="learning_rate"}', value: 1}
    alert_rule_test:
      - {eval_time: 17m, alertname: TrainingLossSpike, exp_alerts: []}
      - {eval_time: 17m, alertname: TrainingLossDiverging, exp_alerts: []}
      - {eval_time: 17m, alertname: TrainingLossNotFinite, exp_alerts: []}
      - {eval_time: 17m, alertname: TrainingLossCollapsed, exp_alerts: []}
      - {eval_time: 17m, alertname: TrainingGradientExplosion, exp_alerts: []}
      - {eval_time: 17m, alertname: TrainingOverflow, exp_alerts: []}
      - {eval_time: 17m, alertname: TrainingRewardCollapse, exp_alerts: []}
      - {eval_time: 17m, alertname: TrainingOutOfBounds, exp_alerts: []}
      - {eval_time: 17m, alertname: TrainingSlowdown, exp_alerts: []}
      - {eval_time: 17m, alertname: TrainingGradientVanishing, exp_alerts: []}
      - {eval_time: 17m, alertname: TrainingFrozenWeights, exp_alerts: []}
      - {eval_time: 17m, alertname: TrainingWeightGrowth, exp_alerts: []}
      - {eval_time: 17m, alertname: TrainingLossOscillation, exp_alerts: []}
      - {eval_time: 17m, alertname: TrainingLossPlateau, exp_alerts: []}
      - {eval_time: 17m, alertname: TrainingOverfitting, exp_alerts: []}
      - {eval_time: 17m, alertname: TrainingLearningRate, exp_alerts: []}

  - name: the facts are those of the latest episode, in whichever tag, and NaN is spelt out
    interval: 1m
    input_series:
      - {series: 'training_run_state{origin="n1",run="r",state="running"}', values: 1x3}
      - {series: 'training_step{origin="n1",run="r"}', values: 300+10x3}
      - {series: 'training_anomaly_last_timestamp_seconds{origin="n1",run="r",kind="loss_spike",tag="a"}', values: 0x3}
      - {series: 'training_anomaly_last_timestamp_seconds{origin="n1",run="r",kind="loss_spike",tag="损失/\"b\""}', values: _ 55x2}
      - {series: 'training_anomaly_last_timestamp_seconds{origin="n1",run="r",kind="loss_not_finite",tag="a"}', values: _ _ 110 110}
      - {series: 'training_anomaly_info{origin="n1",run="r",kind="loss_spike",tag="a",step="100"}', values: 1x3}
      - {series: 'training_anomaly_info{origin="n1",run="r",kind="loss_spike",tag="损失/\"b\"",step="210",value="6.123",expected="2"}', values: _ 1x2}
      - {series: 'training_anomaly_info{origin="n1",run="r",kind="loss_not_finite",tag="a",value="NaN"}', values: _ _ 1 1}
    alert_rule_test:
      - eval_time: 2m
        alertname: TrainingLossSpike
        exp_alerts:
          - exp_labels: {severity: warning, notify: once, kind: loss_spike, origin: n1, run: r, episode: "0"}
            exp_annotations:
              summary: The loss spiked
              description: 'The loss spiked in r on n1 at step 210: 损失/"b" is 6.123, expected 2.'
              tag: 损失/"b"
              step: "210"
              value: "6.123"
              expected: "2"
              state: running
              dashboard_url: http://localhost:3000/d/training-run?var-origin=n1&var-run=r
              runbook_url: http://localhost:9606/runbooks#traininglossspike
              <<: &unknown {host: "", planned_steps: "", beside: "", user: "", log: "", checkpoint_step: "", checkpoint_age: "", checkpoint_age_seconds: "", muted_until: "", suspect: "", second_suspect: "", ranks: ""}
      - eval_time: 2m
        alertname: TrainingLossNotFinite
        exp_alerts:
          - exp_labels: {severity: critical, kind: loss_not_finite, origin: n1, run: r, episode: "110"}
            exp_annotations:
              summary: The loss is NaN or infinite
              description: "The loss is NaN or infinite in r on n1: a is NaN."
              tag: a
              value: NaN
              state: running
              dashboard_url: http://localhost:3000/d/training-run?var-origin=n1&var-run=r
              runbook_url: http://localhost:9606/runbooks#traininglossnotfinite
              <<: [*unknown, {step: "", expected: ""}]

  - name: only an episode that lasts in a live run outlives the hold; history pages nobody
    interval: 1m
    input_series:
      - {series: 'training_anomaly_last_timestamp_seconds{origin="n1",run="lasting",kind="loss_divergence",tag="t"}', values: -5000x5}
      - {series: 'training_anomaly_active{origin="n1",run="lasting",kind="loss_divergence",tag="t"}', values: 1x5}
      - {series: 'training_anomaly_last_timestamp_seconds{origin="n1",run="replayed",kind="loss_spike",tag="t"}', values: -5000x5}
      - {series: 'training_anomalies_total{origin="n1",run="replayed",kind="loss_spike",tag="t"}', values: 5 5 0 5 5 5}
      - {series: 'training_anomaly_last_timestamp_seconds{origin="n1",run="old",kind="loss_spike",tag="t"}', values: 0x5}
      - {series: 'training_run_historical{origin="n1",run="old"}', values: 1x5}
      - {series: 'training_anomaly_last_timestamp_seconds{origin="n1",run="muted",kind="loss_spike",tag="t"}', values: 0x5}
      - {series: 'training_run_muted_until_timestamp_seconds{origin="n1",run="muted"}', values: 9000x5}
      - {series: 'training_run_state{origin="n1",run="untimed",state="running"}', values: 1x5}
      - {series: 'training_anomaly_active{origin="n1",run="untimed",kind="loss_not_finite",tag="t"}', values: 1x5}
      - {series: 'training_step{origin="n1",run="untimed"}', values: 7x4 8}
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: [{labels: '{alertname="TrainingLossDiverging",severity="critical",run="lasting"}', value: 1}]
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="TrainingLossDiverging",severity="critical",run="lasting"}', value: 1}
          - {labels: '{alertname="TrainingLossNotFinite",severity="critical",run="untimed"}', value: 1}

  - name: an episode is named after its kind's first event, whatever else happens to the run
    interval: 1m
    input_series:
      - {series: 'training_anomaly_last_timestamp_seconds{origin="n1",run="r",kind="loss_spike",tag="t"}', values: -30 50x18 1190}
      - {series: 'training_anomaly_last_timestamp_seconds{origin="n1",run="r",kind="overflow",tag="t"}', values: -10x20}
      - {series: 'training_run_state_since_timestamp_seconds{origin="n1",run="r"}', values: -5x20}
    promql_expr_test:
      - {expr: 'sum(kind:training_first_anomaly:timestamp{kind="loss_spike"})', eval_time: 2m, exp_samples: [{labels: '{}', value: -30}]}
      - expr: count by (episode) (count_over_time(ALERTS{alertname="TrainingLossSpike"}[1h]))
        eval_time: 20m
        exp_samples: [{labels: '{episode="-30"}', value: 1}, {labels: '{episode="1190"}', value: 1}]
