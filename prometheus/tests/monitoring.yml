# The monitoring itself. Each sample is a minute.
rule_files: [../rules/runs.yml, ../rules/accelerators.yml, ../rules/hardware.yml, ../rules/monitoring.yml]
group_eval_order: [training-runs, accelerator-use, accelerator-trends, accelerator-hardware, training-monitoring]
evaluation_interval: 1m
tests:
  - name: with nothing to watch only the watchdog fires, for as long as an exporter's samples come
    interval: 1m
    input_series:
      - {series: 'training_exporter_healthy{instance="a"}', values: 1x2}
    alert_rule_test:
      - {eval_time: 4m, alertname: Watchdog, exp_alerts: []}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS)
        eval_time: 1m
        exp_samples: [{labels: '{alertname="Watchdog"}', value: 1}]

  - name: a server is down when that lasts, and other jobs are not ours to judge
    interval: 1m
    input_series:
      - {series: 'up{job="training-exporter",instance="dead"}', values: 1 0x5}
      - {series: 'up{job="training-exporter",instance="restarted"}', values: 1 1 1 0 1 1}
      - {series: 'up{job="training-exporter-relay",instance="relay"}', values: 1 0x5}
      - {series: 'up{job="node",instance="other"}', values: 0x6}
    alert_rule_test:
      - {eval_time: 1m, alertname: TrainingExporterDown, exp_alerts: []}
      - {eval_time: 1m, alertname: TrainingRelayDown, exp_alerts: []}
    promql_expr_test:
      - expr: &firing count by (alertname, instance) (ALERTS{alertstate="firing",alertname!="Watchdog"})
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="TrainingExporterDown",instance="dead"}', value: 1}
          - {labels: '{alertname="TrainingRelayDown",instance="relay"}', value: 1}

  - name: an exporter that cannot read says so once, and a folder yet to be made is waited for
    interval: 1m
    input_series:
      - {series: 'training_exporter_root_up{instance="dead mount",root="/r"}', values: 1 0x70}
      - {series: 'training_exporter_healthy{instance="dead mount"}', values: 1 0x70}
      - {series: 'training_exporter_healthy{instance="stuck"}', values: 1 0x70}
      - {series: 'training_exporter_root_exists{instance="unmounted",root="/r"}', values: 1 0x70}
      - {series: 'training_exporter_root_exists{instance="mistyped",root="/r"}', values: 0x71}
      - {series: 'training_exporter_root_exists{instance="made later",root="/r"}', values: 0x30 1x40}
      - {series: 'training_exporter_series_dropped{instance="capped"}', values: 0 900x70}
      - {series: 'training_exporter_live_runs_dropped{instance="crowded"}', values: 0 3x70}
    alert_rule_test:
      - {eval_time: 1m, alertname: TrainingRunsDropped, exp_alerts: []}
      - {eval_time: 1m, alertname: TrainingFolderUnreadable, exp_alerts: []}
      - {eval_time: 1m, alertname: TrainingExporterUnhealthy, exp_alerts: []}
      - {eval_time: 5m, alertname: TrainingSeriesDropped, exp_alerts: []}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="TrainingFolderUnreadable",instance="dead mount"}', value: 1}
          - {labels: '{alertname="TrainingFolderUnreadable",instance="unmounted"}', value: 1}
          - {labels: '{alertname="TrainingExporterUnhealthy",instance="stuck"}', value: 1}
          - {labels: '{alertname="TrainingSeriesDropped",instance="capped"}', value: 1}
          - {labels: '{alertname="TrainingRunsDropped",instance="crowded"}', value: 1}
      - expr: count by (instance) (ALERTS{alertstate="firing",alertname="TrainingFolderUnreadable"})
        eval_time: 65m
        exp_samples:
          - {labels: '{instance="dead mount"}', value: 1}
          - {labels: '{instance="unmounted"}', value: 1}
          - {labels: '{instance="mistyped"}', value: 1}

  - name: delivery is failing until a message gets through
    interval: 1m
    input_series:
      - {series: 'training_relay_last_failure_timestamp_seconds{instance="never worked",target="t",type="wecom"}', values: _ 60x9}
      - {series: 'training_relay_last_failure_timestamp_seconds{instance="retried",target="t",type="wecom"}', values: _ 60x9}
      - {series: 'training_relay_last_success_timestamp_seconds{instance="retried",target="t",type="wecom"}', values: 0 0 70x8}
      - {series: 'alertmanager_notifications_failed_total{job="alertmanager",instance="mail",integration="email"}', values: 0x3 1x6}
      - {series: 'alertmanager_notifications_failed_total{job="kps-kube-prometheus-stack-alertmanager",instance="helm",integration="email"}', values: 0x3 1x6}
      - {series: 'alertmanager_notifications_failed_total{job="alertmanager",instance="hook",integration="webhook"}', values: 0+1x10}
    alert_rule_test:
      - {eval_time: 2m, alertname: TrainingRelayFailing, exp_alerts: []}
      - {eval_time: 2m, alertname: TrainingMailFailing, exp_alerts: []}
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="TrainingRelayFailing",instance="never worked"}', value: 1}
          - {labels: '{alertname="TrainingMailFailing",instance="mail"}', value: 1}
          - {labels: '{alertname="TrainingMailFailing",instance="helm"}', value: 1}
