# Generated: thresholds and links come from the `alerts:` block of the config, by way of
# `training-exporter init`. In a checkout, edit stack/templates/ and run `make rules`.
#
# What is done with the cards. Their health is in hardware.yml.
groups:
  - name: accelerator-use
    rules:
      - record: instance:accelerator_unseen:info
        expr: |
          group by (instance) (
            up{job="training-exporter"} == 0 or training_exporter_backend_up == 0
            or last_over_time(training_exporter_backend_up[2m]) unless training_exporter_backend_up
          )

      # Which run is on which card: by its processes, or on other nodes by its scheduler job.
      - record: card_run:training_device:info
        expr: |
          group by (instance, vendor, device, origin, run) (
            training_run_device
            or (
              accelerator_job unless on (instance, job_id) (training_run_info and on (instance, origin, run) training_run_device)
            ) * on (job_id) group_left (origin, run) topk by (job_id) (1,
              group by (origin, run, job_id) (training_run_info{job_id!=""})
              * on (origin, run) group_left () max by (origin, run) (training_last_progress_timestamp_seconds)
              or group by (origin, run, job_id) (training_run_info{job_id!=""})
            )
            or card_run:training_device:info and on (origin, run) (run:training_last_seen:timestamp unless on (origin, run) training_run_state)
            or card_run:training_device:info and on (instance) (up{job="training-exporter"} == 0)
          )

      - record: run:training_over:info
        expr: |
          group by (origin, run) (
            training_run_state{state=~"crashed|ended|finished|cancelled"} == 1
            or training_run_state{state="inactive"} == 1 unless on (origin, run) training_run_state{state=~"starting|running|stalled"} == 1
          )

      # A card belongs to the runs on it that are not over, or else to its node. One that MIG has
      # divided only adds up its instances, so it is left to them.
      - record: card_run:accelerator_owner:info
        expr: |
          (
            card_run:training_device:info unless on (origin, run) run:training_over:info
            or on (instance, vendor, device) group by (instance, vendor, device) (accelerator_memory_total_bytes)
          ) unless on (instance, vendor, device) label_replace(
            group by (instance, vendor, whole) (
              label_replace(accelerator_memory_total_bytes{vendor="nvidia",device=~".+/.+"}, "whole", "$1", "device", "(.+)/.+")
            ), "device", "$1", "whole", "(.+)"
          )

      - record: owner:accelerator_pageable:timestamp
        expr: |
          run:training_pageable:timestamp or time() * group without (vendor, device) (accelerator_memory_total_bytes)

      - record: owner:accelerator_alerts_held:info
        expr: |
          instance:accelerator_unseen:info
          or group by (origin, run) (card_run:training_device:info and on (instance) instance:accelerator_unseen:info)
          or group by (origin, run) (run:training_last_seen:timestamp unless on (origin, run, state) training_run_state == 1)

      - record: card:accelerator_memory_used:ratio
        expr: |
          max by (instance, vendor, device) (accelerator_memory_used_bytes / (accelerator_memory_total_bytes > 0))

      # Under 1 a card is empty, and from 1.5 it surely holds a job.
      # An idle Ascend card already shows some GiB.
      - record: card:accelerator_memory_load:ratio
        expr: |
          max by (instance, vendor, device) (accelerator_memory_used_bytes{vendor="ascend"}) / 4831838208 < card:accelerator_memory_used:ratio / 0.1
          or card:accelerator_memory_used:ratio / 0.1

      # When the card was last in use, and by whom. A run that is over has no claim on it.
      - record: card_run:accelerator_last_loaded:timestamp
        expr: |
          time() * card_run:accelerator_owner:info and on (instance, vendor, device) card:accelerator_memory_load:ratio >= 1
          or card_run:accelerator_last_loaded:timestamp > time() - 1200 unless on (origin, run) run:training_over:info

      - record: card:accelerator_last_empty:timestamp
        expr: |
          0 * (card:accelerator_memory_load:ratio < 1) + time() or card:accelerator_last_empty:timestamp > time() - 1200

      # A small model that hovers around the limit has not fallen far enough. A run that has filled
      # another card since was relaunched there.
      - record: card_run:accelerator_emptied:ratio
        expr: |
          0 * card_run:accelerator_last_loaded:timestamp + on (instance, vendor, device) group_left () (
            card:accelerator_memory_used:ratio < max_over_time(card:accelerator_memory_used:ratio[20m]) - 0.05
            and card:accelerator_last_empty:timestamp == time()
          )
          unless card_run:accelerator_last_loaded:timestamp <= on (origin, run) group_left () max by (origin, run) (
            0 * (card_run:accelerator_last_loaded:timestamp{run!=""} == time()) + on (instance, vendor, device) group_left () card:accelerator_last_empty:timestamp
          )

      # A run that just ended explains an empty card of the same scheduler job, or on its node.
      - record: run:training_just_over:info
        expr: |
          group by (origin, run, instance, job_id) (
            (training_run_info or on (origin, run, instance) training_run_state)
            and on (origin, run, instance) (training_run_state{state=~"crashed|ended|finished|cancelled"} == 1 unless on (origin, run, instance) training_run_historical == 1)
            unless on (origin, run, instance) time() - training_run_state_since_timestamp_seconds > 1500
          )

      # On a shared card, a neighbour may be what left: the run's own memory has hardly fallen or,
      # where that is unknown, the card emptied as another run on it ended.
      - record: card_run:accelerator_neighbour_left:info
        expr: |
          group by (instance, vendor, device, origin, run) (
            (max_over_time(training_run_device_memory_bytes[20m]) - (training_run_device_memory_bytes > 0)) / on (instance, vendor, device) group_left ()
            max by (instance, vendor, device) (accelerator_memory_total_bytes and on (instance, vendor, device) card_run:accelerator_emptied:ratio)
            < 0.05
            or card_run:accelerator_last_loaded:timestamp < on (instance, vendor, device) group_left () 60 + max by (instance, vendor, device) (
              card_run:training_device:info * on (origin, run) group_left () max by (origin, run) (
                training_run_state_since_timestamp_seconds and on (origin, run, instance) run:training_just_over:info
              )
            ) unless on (instance, vendor, device, origin, run) last_over_time(training_run_device_memory_bytes[20m])
          )

      - record: card_run:accelerator_condition:value
        expr: |
          card_run:accelerator_emptied:ratio{run!=""}
          unless card_run:accelerator_neighbour_left:info
          unless on (instance, vendor, device) (
            accelerator_job and on (job_id) run:training_just_over:info unless on (instance, vendor, device) training_run_device
          )
        labels: {"condition": "low_under_run"}

      - record: card_run:accelerator_condition:value
        expr: |
          card_run:accelerator_emptied:ratio{run=""}
          unless on (instance, vendor, device) card_run:training_device:info
          unless on (instance) (run:training_just_over:info unless on (origin, run) card_run:training_device:info)
        labels: {"condition": "low"}

      - alert: AcceleratorMemoryLow
        expr: |
          (
            group without (alertstate, severity, notify) (ALERTS{alertname="AcceleratorMemoryLow",run!=""})
            or on (origin, run, instance) topk by (origin, run, instance) (1, owner:accelerator_pageable:timestamp)
          ) and on (origin, run, instance) (
            (
              group by (origin, run) (card_run:accelerator_condition:value{condition="low_under_run",run!=""}) or group by (instance) (card_run:accelerator_condition:value{condition="low_under_run",run=""})
            ) and on (origin, run, instance) topk by (origin, run, instance) (1, owner:accelerator_pageable:timestamp)
            or ALERTS{alertname="AcceleratorMemoryLow",run!="",alertstate="firing"} and on (origin, run, instance) owner:accelerator_alerts_held:info
          )
        for: 1m
        labels:
          severity: critical
          notify: once
        annotations:
          summary: Device memory emptied under a run
          description: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ if $labels.run }}{{ $labels.run }} on {{ $labels.origin }}{{ else }}{{ $labels.instance }}{{ end }}: device memory fell to {{ with printf `100 * min(card_run:accelerator_condition:value{%s,condition="low_under_run"})` $of | query }}{{ . | first | value | printf "%.0f" }}%{{ end }}{{ with printf `training_step{%[1]s} or last_over_time(training_step{%[1]s}[1h])` $of | query }} at step {{ . | first | value | printf "%.0f" }}{{ with printf `training_planned_steps{%[1]s} or last_over_time(training_planned_steps{%[1]s}[1h])` $of | query }} of {{ . | first | value | printf "%.0f" }}{{ end }}{{ end }}{{ with printf `group by (instance, vendor, device) (card_run:accelerator_condition:value{%s,condition="low_under_run"})` $of | query | sortByLabel "device" | sortByLabel "instance" }} ({{ $node := . | first | label "instance" }}{{ $nodes := false }}{{ range . }}{{ if ne .Labels.instance $node }}{{ $nodes = true }}{{ end }}{{ end }}{{ range $index, $card := . }}{{ if lt $index 8 }}{{ if $index }}; {{ end }}{{ if $nodes }}{{ .Labels.instance }} {{ end }}{{ .Labels.vendor }} {{ .Labels.device }}{{ end }}{{ end }}{{ if gt (len .) 8 }}; ... ({{ len . }}){{ end }}){{ end }}. The run should still be going, so a process of it has probably died.
          host: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ if $labels.run }}{{ with printf `training_run_info{%[1]s,host!=""} or last_over_time(training_run_info{%[1]s,host!=""}[1h])` $of | query }}{{ . | first | label "host" }}{{ end }}{{ else }}{{ with printf `training_exporter_build_info{%[1]s} or last_over_time(training_exporter_build_info{%[1]s}[1h])` (printf `instance=%q` $labels.instance) | query }}{{ . | first | label "host" }}{{ end }}{{ end }}
          step: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ with printf `training_step{%[1]s} or last_over_time(training_step{%[1]s}[1h])` $of | query }}{{ . | first | value | printf "%.0f" }}{{ end }}
          planned_steps: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ with printf `training_planned_steps{%[1]s} or last_over_time(training_planned_steps{%[1]s}[1h])` $of | query }}{{ . | first | value | printf "%.0f" }}{{ end }}
          state: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ with printf `training_run_state{%[1]s,state=~"crashed|ended|finished|cancelled"} == 1 or training_run_state{%[1]s} == 1` $of | query }}{{ . | first | label "state" }}{{ end }}
          cards: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ with printf `group by (instance, vendor, device) (card_run:accelerator_condition:value{%s,condition="low_under_run"})` $of | query | sortByLabel "device" | sortByLabel "instance" }}{{ $node := . | first | label "instance" }}{{ $nodes := false }}{{ range . }}{{ if ne .Labels.instance $node }}{{ $nodes = true }}{{ end }}{{ end }}{{ $busy := . }}{{ $used := . }}{{ range $index, $card := . }}{{ if lt $index 8 }}{{ if $index }}; {{ end }}{{ if $nodes }}{{ .Labels.instance }} {{ end }}{{ .Labels.vendor }} {{ .Labels.device }}:{{ if or (not $index) (ne .Labels.instance $node) }}{{ $node = .Labels.instance }}{{ $busy = printf `100 * accelerator_utilization_ratio{instance=%q}` $node | query }}{{ $used = printf `accelerator_memory_used_bytes{instance=%q} / 2^30` $node | query }}{{ end }}{{ range $busy }}{{ if eq .Labels.device $card.Labels.device }}{{ if eq .Labels.vendor $card.Labels.vendor }} {{ printf "%.0f%%" .Value }}{{ end }}{{ end }}{{ end }}{{ range $used }}{{ if eq .Labels.device $card.Labels.device }}{{ if eq .Labels.vendor $card.Labels.vendor }} {{ printf "%.1fGiB" .Value }}{{ end }}{{ end }}{{ end }}{{ end }}{{ end }}{{ if gt (len .) 8 }}; ... ({{ len . }}){{ end }}{{ end }}
          value: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ with printf `100 * min(card_run:accelerator_condition:value{%s,condition="low_under_run"})` $of | query }}{{ . | first | value | printf "%.0f" }}%{{ end }}
          dashboard_url: >-
            {{ if $labels.run }}http://localhost:3000/d/training-run?var-origin={{ $labels.origin | urlquery }}&var-run={{ $labels.run | urlquery }}{{ else }}http://localhost:3000/d/training-devices?var-instance={{ $labels.instance | urlquery }}{{ end }}
          runbook_url: "http://localhost:9606/runbooks#acceleratormemorylow"

      - alert: AcceleratorMemoryLow
        expr: |
          (
            group without (alertstate, severity, notify) (ALERTS{alertname="AcceleratorMemoryLow",run=""})
            or on (origin, run, instance) topk by (origin, run, instance) (1, owner:accelerator_pageable:timestamp)
          ) and on (origin, run, instance) (
            (
              group by (origin, run) (card_run:accelerator_condition:value{condition="low",run!=""}) or group by (instance) (card_run:accelerator_condition:value{condition="low",run=""})
            ) and on (origin, run, instance) topk by (origin, run, instance) (1, owner:accelerator_pageable:timestamp)
            or ALERTS{alertname="AcceleratorMemoryLow",run="",alertstate="firing"} and on (origin, run, instance) owner:accelerator_alerts_held:info
          )
        for: 1m
        labels:
          severity: warning
          notify: once
        annotations:
          summary: Device memory emptied on a node
          description: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ if $labels.run }}{{ $labels.run }} on {{ $labels.origin }}{{ else }}{{ $labels.instance }}{{ end }}: device memory fell to {{ with printf `100 * min(card_run:accelerator_condition:value{%s,condition="low"})` $of | query }}{{ . | first | value | printf "%.0f" }}%{{ end }}{{ with printf `group by (instance, vendor, device) (card_run:accelerator_condition:value{%s,condition="low"})` $of | query | sortByLabel "device" | sortByLabel "instance" }} ({{ $node := . | first | label "instance" }}{{ $nodes := false }}{{ range . }}{{ if ne .Labels.instance $node }}{{ $nodes = true }}{{ end }}{{ end }}{{ range $index, $card := . }}{{ if lt $index 8 }}{{ if $index }}; {{ end }}{{ if $nodes }}{{ .Labels.instance }} {{ end }}{{ .Labels.vendor }} {{ .Labels.device }}{{ end }}{{ end }}{{ if gt (len .) 8 }}; ... ({{ len . }}){{ end }}){{ end }}. A job ended or died there, and no watched run is known to have held these cards.
          host: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ if $labels.run }}{{ with printf `training_run_info{%[1]s,host!=""} or last_over_time(training_run_info{%[1]s,host!=""}[1h])` $of | query }}{{ . | first | label "host" }}{{ end }}{{ else }}{{ with printf `training_exporter_build_info{%[1]s} or last_over_time(training_exporter_build_info{%[1]s}[1h])` (printf `instance=%q` $labels.instance) | query }}{{ . | first | label "host" }}{{ end }}{{ end }}
          step: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ with printf `training_step{%[1]s} or last_over_time(training_step{%[1]s}[1h])` $of | query }}{{ . | first | value | printf "%.0f" }}{{ end }}
          planned_steps: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ with printf `training_planned_steps{%[1]s} or last_over_time(training_planned_steps{%[1]s}[1h])` $of | query }}{{ . | first | value | printf "%.0f" }}{{ end }}
          state: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ with printf `training_run_state{%[1]s,state=~"crashed|ended|finished|cancelled"} == 1 or training_run_state{%[1]s} == 1` $of | query }}{{ . | first | label "state" }}{{ end }}
          cards: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ with printf `group by (instance, vendor, device) (card_run:accelerator_condition:value{%s,condition="low"})` $of | query | sortByLabel "device" | sortByLabel "instance" }}{{ $node := . | first | label "instance" }}{{ $nodes := false }}{{ range . }}{{ if ne .Labels.instance $node }}{{ $nodes = true }}{{ end }}{{ end }}{{ $busy := . }}{{ $used := . }}{{ range $index, $card := . }}{{ if lt $index 8 }}{{ if $index }}; {{ end }}{{ if $nodes }}{{ .Labels.instance }} {{ end }}{{ .Labels.vendor }} {{ .Labels.device }}:{{ if or (not $index) (ne .Labels.instance $node) }}{{ $node = .Labels.instance }}{{ $busy = printf `100 * accelerator_utilization_ratio{instance=%q}` $node | query }}{{ $used = printf `accelerator_memory_used_bytes{instance=%q} / 2^30` $node | query }}{{ end }}{{ range $busy }}{{ if eq .Labels.device $card.Labels.device }}{{ if eq .Labels.vendor $card.Labels.vendor }} {{ printf "%.0f%%" .Value }}{{ end }}{{ end }}{{ end }}{{ range $used }}{{ if eq .Labels.device $card.Labels.device }}{{ if eq .Labels.vendor $card.Labels.vendor }} {{ printf "%.1fGiB" .Value }}{{ end }}{{ end }}{{ end }}{{ end }}{{ end }}{{ if gt (len .) 8 }}; ... ({{ len . }}){{ end }}{{ end }}
          value: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ with printf `100 * min(card_run:accelerator_condition:value{%s,condition="low"})` $of | query }}{{ . | first | value | printf "%.0f" }}%{{ end }}
          dashboard_url: >-
            {{ if $labels.run }}http://localhost:3000/d/training-run?var-origin={{ $labels.origin | urlquery }}&var-run={{ $labels.run | urlquery }}{{ else }}http://localhost:3000/d/training-devices?var-instance={{ $labels.instance | urlquery }}{{ end }}
          runbook_url: "http://localhost:9606/runbooks#acceleratormemorylow"

      # Rising means in two spans running, which the one jump of a preallocation is not. An owner
      # that was warned stays so while its cards are full, and gets no notice on top.
      - record: card:accelerator_memory_growth:ratio
        expr: |
          card:accelerator_memory_used:ratio - (card:accelerator_memory_used:ratio offset 5m > 0.5) > 0.002

      - record: card:accelerator_memory_rising:info
        expr: |
          group by (instance, vendor, device) (
            card:accelerator_memory_growth:ratio and card:accelerator_memory_growth:ratio offset 5m
            or card_run:accelerator_owner:info{run!=""} and on (origin, run) ALERTS{alertname="AcceleratorMemoryAlmostFull",trend="rising",alertstate="firing"}
            or card_run:accelerator_owner:info{run=""} and on (instance) ALERTS{alertname="AcceleratorMemoryAlmostFull",trend="rising",alertstate="firing"}
          )

      - record: card_run:accelerator_condition:value
        expr: |
          card_run:accelerator_owner:info * on (instance, vendor, device) group_left () (
            card:accelerator_memory_used:ratio > 0.95 and card:accelerator_memory_rising:info
          )
        labels: {"condition": "full_and_rising"}

      - record: card_run:accelerator_condition:value
        expr: |
          card_run:accelerator_owner:info * on (instance, vendor, device) group_left () (
            card:accelerator_memory_used:ratio > 0.95 unless card:accelerator_memory_rising:info
          )
        labels: {"condition": "full"}

      - alert: AcceleratorMemoryAlmostFull
        expr: |
          (
            group without (alertstate, severity, notify) (ALERTS{alertname="AcceleratorMemoryAlmostFull",trend="rising"})
            or on (origin, run, instance) topk by (origin, run, instance) (1, owner:accelerator_pageable:timestamp)
          ) and on (origin, run, instance) (
            (
              group by (origin, run) (card_run:accelerator_condition:value{condition="full_and_rising",run!=""}) or group by (instance) (card_run:accelerator_condition:value{condition="full_and_rising",run=""})
            ) and on (origin, run, instance) topk by (origin, run, instance) (1, owner:accelerator_pageable:timestamp)
            or ALERTS{alertname="AcceleratorMemoryAlmostFull",trend="rising",alertstate="firing"} and on (origin, run, instance) owner:accelerator_alerts_held:info
          )
        for: 1m
        keep_firing_for: 10m
        labels:
          severity: warning
          trend: rising
        annotations:
          summary: Device memory is almost full and rising
          description: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ if $labels.run }}{{ $labels.run }} on {{ $labels.origin }}{{ else }}{{ $labels.instance }}{{ end }}: device memory is at {{ with printf `100 * max(card_run:accelerator_condition:value{%s,condition="full_and_rising"})` $of | query }}{{ . | first | value | printf "%.0f" }}%{{ end }} and rising{{ with printf `group by (instance, vendor, device) (card_run:accelerator_condition:value{%s,condition="full_and_rising"})` $of | query | sortByLabel "device" | sortByLabel "instance" }} ({{ $node := . | first | label "instance" }}{{ $nodes := false }}{{ range . }}{{ if ne .Labels.instance $node }}{{ $nodes = true }}{{ end }}{{ end }}{{ range $index, $card := . }}{{ if lt $index 8 }}{{ if $index }}; {{ end }}{{ if $nodes }}{{ .Labels.instance }} {{ end }}{{ .Labels.vendor }} {{ .Labels.device }}{{ end }}{{ end }}{{ if gt (len .) 8 }}; ... ({{ len . }}){{ end }}){{ end }}.
          host: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ if $labels.run }}{{ with printf `training_run_info{%[1]s,host!=""} or last_over_time(training_run_info{%[1]s,host!=""}[1h])` $of | query }}{{ . | first | label "host" }}{{ end }}{{ else }}{{ with printf `training_exporter_build_info{%[1]s} or last_over_time(training_exporter_build_info{%[1]s}[1h])` (printf `instance=%q` $labels.instance) | query }}{{ . | first | label "host" }}{{ end }}{{ end }}
          step: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ with printf `training_step{%[1]s} or last_over_time(training_step{%[1]s}[1h])` $of | query }}{{ . | first | value | printf "%.0f" }}{{ end }}
          planned_steps: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ with printf `training_planned_steps{%[1]s} or last_over_time(training_planned_steps{%[1]s}[1h])` $of | query }}{{ . | first | value | printf "%.0f" }}{{ end }}
          state: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ with printf `training_run_state{%[1]s,state=~"crashed|ended|finished|cancelled"} == 1 or training_run_state{%[1]s} == 1` $of | query }}{{ . | first | label "state" }}{{ end }}
          cards: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ with printf `group by (instance, vendor, device) (card_run:accelerator_condition:value{%s,condition="full_and_rising"})` $of | query | sortByLabel "device" | sortByLabel "instance" }}{{ $node := . | first | label "instance" }}{{ $nodes := false }}{{ range . }}{{ if ne .Labels.instance $node }}{{ $nodes = true }}{{ end }}{{ end }}{{ $busy := . }}{{ $used := . }}{{ range $index, $card := . }}{{ if lt $index 8 }}{{ if $index }}; {{ end }}{{ if $nodes }}{{ .Labels.instance }} {{ end }}{{ .Labels.vendor }} {{ .Labels.device }}:{{ if or (not $index) (ne .Labels.instance $node) }}{{ $node = .Labels.instance }}{{ $busy = printf `100 * accelerator_utilization_ratio{instance=%q}` $node | query }}{{ $used = printf `accelerator_memory_used_bytes{instance=%q} / 2^30` $node | query }}{{ end }}{{ range $busy }}{{ if eq .Labels.device $card.Labels.device }}{{ if eq .Labels.vendor $card.Labels.vendor }} {{ printf "%.0f%%" .Value }}{{ end }}{{ end }}{{ end }}{{ range $used }}{{ if eq .Labels.device $card.Labels.device }}{{ if eq .Labels.vendor $card.Labels.vendor }} {{ printf "%.1fGiB" .Value }}{{ end }}{{ end }}{{ end }}{{ end }}{{ end }}{{ if gt (len .) 8 }}; ... ({{ len . }}){{ end }}{{ end }}
          value: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ with printf `100 * max(card_run:accelerator_condition:value{%s,condition="full_and_rising"})` $of | query }}{{ . | first | value | printf "%.0f" }}%{{ end }}
          dashboard_url: >-
            {{ if $labels.run }}http://localhost:3000/d/training-run?var-origin={{ $labels.origin | urlquery }}&var-run={{ $labels.run | urlquery }}{{ else }}http://localhost:3000/d/training-devices?var-instance={{ $labels.instance | urlquery }}{{ end }}
          runbook_url: "http://localhost:9606/runbooks#acceleratormemoryalmostfull"

      - alert: AcceleratorMemoryAlmostFull
        expr: |
          (
            group without (alertstate, severity, notify) (ALERTS{alertname="AcceleratorMemoryAlmostFull",trend="flat"})
            or on (origin, run, instance) topk by (origin, run, instance) (1, owner:accelerator_pageable:timestamp)
          ) and on (origin, run, instance) (
            (
              group by (origin, run) (card_run:accelerator_condition:value{condition="full",run!=""}) or group by (instance) (card_run:accelerator_condition:value{condition="full",run=""})
            ) and on (origin, run, instance) topk by (origin, run, instance) (1, owner:accelerator_pageable:timestamp)
            or ALERTS{alertname="AcceleratorMemoryAlmostFull",trend="flat",alertstate="firing"} and on (origin, run, instance) owner:accelerator_alerts_held:info
          )
        for: 1m
        keep_firing_for: 10m
        labels:
          severity: info
          notify: once
          trend: flat
        annotations:
          summary: Device memory is almost full
          description: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ if $labels.run }}{{ $labels.run }} on {{ $labels.origin }}{{ else }}{{ $labels.instance }}{{ end }}: device memory is steady at {{ with printf `100 * max(card_run:accelerator_condition:value{%s,condition="full"})` $of | query }}{{ . | first | value | printf "%.0f" }}%{{ end }}{{ with printf `group by (instance, vendor, device) (card_run:accelerator_condition:value{%s,condition="full"})` $of | query | sortByLabel "device" | sortByLabel "instance" }} ({{ $node := . | first | label "instance" }}{{ $nodes := false }}{{ range . }}{{ if ne .Labels.instance $node }}{{ $nodes = true }}{{ end }}{{ end }}{{ range $index, $card := . }}{{ if lt $index 8 }}{{ if $index }}; {{ end }}{{ if $nodes }}{{ .Labels.instance }} {{ end }}{{ .Labels.vendor }} {{ .Labels.device }}{{ end }}{{ end }}{{ if gt (len .) 8 }}; ... ({{ len . }}){{ end }}){{ end }}. That is normal for a framework that preallocates.
          host: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ if $labels.run }}{{ with printf `training_run_info{%[1]s,host!=""} or last_over_time(training_run_info{%[1]s,host!=""}[1h])` $of | query }}{{ . | first | label "host" }}{{ end }}{{ else }}{{ with printf `training_exporter_build_info{%[1]s} or last_over_time(training_exporter_build_info{%[1]s}[1h])` (printf `instance=%q` $labels.instance) | query }}{{ . | first | label "host" }}{{ end }}{{ end }}
          step: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ with printf `training_step{%[1]s} or last_over_time(training_step{%[1]s}[1h])` $of | query }}{{ . | first | value | printf "%.0f" }}{{ end }}
          planned_steps: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ with printf `training_planned_steps{%[1]s} or last_over_time(training_planned_steps{%[1]s}[1h])` $of | query }}{{ . | first | value | printf "%.0f" }}{{ end }}
          state: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ with printf `training_run_state{%[1]s,state=~"crashed|ended|finished|cancelled"} == 1 or training_run_state{%[1]s} == 1` $of | query }}{{ . | first | label "state" }}{{ end }}
          cards: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ with printf `group by (instance, vendor, device) (card_run:accelerator_condition:value{%s,condition="full"})` $of | query | sortByLabel "device" | sortByLabel "instance" }}{{ $node := . | first | label "instance" }}{{ $nodes := false }}{{ range . }}{{ if ne .Labels.instance $node }}{{ $nodes = true }}{{ end }}{{ end }}{{ $busy := . }}{{ $used := . }}{{ range $index, $card := . }}{{ if lt $index 8 }}{{ if $index }}; {{ end }}{{ if $nodes }}{{ .Labels.instance }} {{ end }}{{ .Labels.vendor }} {{ .Labels.device }}:{{ if or (not $index) (ne .Labels.instance $node) }}{{ $node = .Labels.instance }}{{ $busy = printf `100 * accelerator_utilization_ratio{instance=%q}` $node | query }}{{ $used = printf `accelerator_memory_used_bytes{instance=%q} / 2^30` $node | query }}{{ end }}{{ range $busy }}{{ if eq .Labels.device $card.Labels.device }}{{ if eq .Labels.vendor $card.Labels.vendor }} {{ printf "%.0f%%" .Value }}{{ end }}{{ end }}{{ end }}{{ range $used }}{{ if eq .Labels.device $card.Labels.device }}{{ if eq .Labels.vendor $card.Labels.vendor }} {{ printf "%.1fGiB" .Value }}{{ end }}{{ end }}{{ end }}{{ end }}{{ end }}{{ if gt (len .) 8 }}; ... ({{ len . }}){{ end }}{{ end }}
          value: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ with printf `100 * max(card_run:accelerator_condition:value{%s,condition="full"})` $of | query }}{{ . | first | value | printf "%.0f" }}%{{ end }}
          dashboard_url: >-
            {{ if $labels.run }}http://localhost:3000/d/training-run?var-origin={{ $labels.origin | urlquery }}&var-run={{ $labels.run | urlquery }}{{ else }}http://localhost:3000/d/training-devices?var-instance={{ $labels.instance | urlquery }}{{ end }}
          runbook_url: "http://localhost:9606/runbooks#acceleratormemoryalmostfull"

      - record: card:accelerator_memory_free:bytes
        expr: |
          clamp_min(max by (instance, vendor, device) (accelerator_memory_total_bytes - accelerator_memory_used_bytes), 0)

      - record: card:accelerator_memory_floor:bytes
        expr: |
          max by (instance, vendor, device) (min_over_time(accelerator_memory_used_bytes[15m]))

      - record: card:accelerator_memory_rise:bytes
        expr: |
          card:accelerator_memory_floor:bytes - card:accelerator_memory_floor:bytes offset 15m > 2^24
          > 0.0104166666667 * card:accelerator_memory_free:bytes

      - record: card_run:accelerator_condition:value
        expr: |
          card_run:accelerator_owner:info * on (instance, vendor, device) group_left () (
            round(2700 * card:accelerator_memory_free:bytes / (
              card:accelerator_memory_rise:bytes + card:accelerator_memory_rise:bytes offset 15m + card:accelerator_memory_rise:bytes offset 30m
            ))
          )
        labels: {"condition": "leak"}

      - alert: AcceleratorMemoryLeak
        expr: |
          (
            group without (alertstate, severity, notify) (ALERTS{alertname="AcceleratorMemoryLeak"})
            or on (origin, run, instance) topk by (origin, run, instance) (1, owner:accelerator_pageable:timestamp)
          ) and on (origin, run, instance) (
            (
              group by (origin, run) (card_run:accelerator_condition:value{condition="leak",run!=""}) or group by (instance) (card_run:accelerator_condition:value{condition="leak",run=""})
            ) and on (origin, run, instance) topk by (origin, run, instance) (1, owner:accelerator_pageable:timestamp)
            or ALERTS{alertname="AcceleratorMemoryLeak",alertstate="firing"} and on (origin, run, instance) owner:accelerator_alerts_held:info
          )
        keep_firing_for: 15m
        labels:
          severity: warning
        annotations:
          summary: Device memory keeps growing
          description: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ if $labels.run }}{{ $labels.run }} on {{ $labels.origin }}{{ else }}{{ $labels.instance }}{{ end }}: device memory keeps growing{{ with printf `group by (instance, vendor, device) (card_run:accelerator_condition:value{%s,condition="leak"})` $of | query | sortByLabel "device" | sortByLabel "instance" }} ({{ $node := . | first | label "instance" }}{{ $nodes := false }}{{ range . }}{{ if ne .Labels.instance $node }}{{ $nodes = true }}{{ end }}{{ end }}{{ range $index, $card := . }}{{ if lt $index 8 }}{{ if $index }}; {{ end }}{{ if $nodes }}{{ .Labels.instance }} {{ end }}{{ .Labels.vendor }} {{ .Labels.device }}{{ end }}{{ end }}{{ if gt (len .) 8 }}; ... ({{ len . }}){{ end }}){{ end }}.{{ with printf `min(card_run:accelerator_condition:value{%s,condition="leak"})` $of | query }} Time left at this rate: {{ . | first | value | humanizeDuration }}.{{ end }}
          host: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ if $labels.run }}{{ with printf `training_run_info{%[1]s,host!=""} or last_over_time(training_run_info{%[1]s,host!=""}[1h])` $of | query }}{{ . | first | label "host" }}{{ end }}{{ else }}{{ with printf `training_exporter_build_info{%[1]s} or last_over_time(training_exporter_build_info{%[1]s}[1h])` (printf `instance=%q` $labels.instance) | query }}{{ . | first | label "host" }}{{ end }}{{ end }}
          step: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ with printf `training_step{%[1]s} or last_over_time(training_step{%[1]s}[1h])` $of | query }}{{ . | first | value | printf "%.0f" }}{{ end }}
          planned_steps: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ with printf `training_planned_steps{%[1]s} or last_over_time(training_planned_steps{%[1]s}[1h])` $of | query }}{{ . | first | value | printf "%.0f" }}{{ end }}
          state: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ with printf `training_run_state{%[1]s,state=~"crashed|ended|finished|cancelled"} == 1 or training_run_state{%[1]s} == 1` $of | query }}{{ . | first | label "state" }}{{ end }}
          cards: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ with printf `group by (instance, vendor, device) (card_run:accelerator_condition:value{%s,condition="leak"})` $of | query | sortByLabel "device" | sortByLabel "instance" }}{{ $node := . | first | label "instance" }}{{ $nodes := false }}{{ range . }}{{ if ne .Labels.instance $node }}{{ $nodes = true }}{{ end }}{{ end }}{{ $busy := . }}{{ $used := . }}{{ range $index, $card := . }}{{ if lt $index 8 }}{{ if $index }}; {{ end }}{{ if $nodes }}{{ .Labels.instance }} {{ end }}{{ .Labels.vendor }} {{ .Labels.device }}:{{ if or (not $index) (ne .Labels.instance $node) }}{{ $node = .Labels.instance }}{{ $busy = printf `100 * accelerator_utilization_ratio{instance=%q}` $node | query }}{{ $used = printf `accelerator_memory_used_bytes{instance=%q} / 2^30` $node | query }}{{ end }}{{ range $busy }}{{ if eq .Labels.device $card.Labels.device }}{{ if eq .Labels.vendor $card.Labels.vendor }} {{ printf "%.0f%%" .Value }}{{ end }}{{ end }}{{ end }}{{ range $used }}{{ if eq .Labels.device $card.Labels.device }}{{ if eq .Labels.vendor $card.Labels.vendor }} {{ printf "%.1fGiB" .Value }}{{ end }}{{ end }}{{ end }}{{ end }}{{ end }}{{ if gt (len .) 8 }}; ... ({{ len . }}){{ end }}{{ end }}
          duration_seconds: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ with printf `min(card_run:accelerator_condition:value{%s,condition="leak"})` $of | query }}{{ . | first | value | printf "%.0f" }}{{ end }}
          dashboard_url: >-
            {{ if $labels.run }}http://localhost:3000/d/training-run?var-origin={{ $labels.origin | urlquery }}&var-run={{ $labels.run | urlquery }}{{ else }}http://localhost:3000/d/training-devices?var-instance={{ $labels.instance | urlquery }}{{ end }}
          runbook_url: "http://localhost:9606/runbooks#acceleratormemoryleak"

      - record: card:accelerator_idle_since:timestamp
        expr: |
          (card:accelerator_idle_since:timestamp or 0 * (card:accelerator_memory_load:ratio >= 1.5) + time())
          and on (instance, vendor, device) (accelerator_utilization_ratio < 0.05 and on (instance, vendor, device) card:accelerator_memory_load:ratio >= 1.5)
          or card:accelerator_idle_since:timestamp and on (instance) instance:accelerator_unseen:info

      - record: card_run:accelerator_condition:value
        expr: |
          card_run:accelerator_owner:info * on (instance, vendor, device) group_left () (
            round(time() - card:accelerator_idle_since:timestamp) >= 1800
          )
        labels: {"condition": "idle"}

      - alert: AcceleratorIdle
        expr: |
          (
            group without (alertstate, severity, notify) (ALERTS{alertname="AcceleratorIdle"})
            or on (origin, run, instance) topk by (origin, run, instance) (1, owner:accelerator_pageable:timestamp)
          ) and on (origin, run, instance) (
            (
              group by (origin, run) (card_run:accelerator_condition:value{condition="idle",run!=""}) or group by (instance) (card_run:accelerator_condition:value{condition="idle",run=""})
            ) and on (origin, run, instance) topk by (origin, run, instance) (1, owner:accelerator_pageable:timestamp)
            or ALERTS{alertname="AcceleratorIdle",alertstate="firing"} and on (origin, run, instance) owner:accelerator_alerts_held:info
          )
        labels:
          severity: warning
          notify: once
        annotations:
          summary: Cards hold memory but do no work
          description: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ if $labels.run }}{{ $labels.run }} on {{ $labels.origin }}{{ else }}{{ $labels.instance }}{{ end }}: cards have held memory without working{{ with printf `max(card_run:accelerator_condition:value{%s,condition="idle"})` $of | query }} for {{ . | first | value | humanizeDuration }}{{ end }}{{ with printf `group by (instance, vendor, device) (card_run:accelerator_condition:value{%s,condition="idle"})` $of | query | sortByLabel "device" | sortByLabel "instance" }} ({{ $node := . | first | label "instance" }}{{ $nodes := false }}{{ range . }}{{ if ne .Labels.instance $node }}{{ $nodes = true }}{{ end }}{{ end }}{{ range $index, $card := . }}{{ if lt $index 8 }}{{ if $index }}; {{ end }}{{ if $nodes }}{{ .Labels.instance }} {{ end }}{{ .Labels.vendor }} {{ .Labels.device }}{{ end }}{{ end }}{{ if gt (len .) 8 }}; ... ({{ len . }}){{ end }}){{ end }}.
          host: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ if $labels.run }}{{ with printf `training_run_info{%[1]s,host!=""} or last_over_time(training_run_info{%[1]s,host!=""}[1h])` $of | query }}{{ . | first | label "host" }}{{ end }}{{ else }}{{ with printf `training_exporter_build_info{%[1]s} or last_over_time(training_exporter_build_info{%[1]s}[1h])` (printf `instance=%q` $labels.instance) | query }}{{ . | first | label "host" }}{{ end }}{{ end }}
          step: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ with printf `training_step{%[1]s} or last_over_time(training_step{%[1]s}[1h])` $of | query }}{{ . | first | value | printf "%.0f" }}{{ end }}
          planned_steps: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ with printf `training_planned_steps{%[1]s} or last_over_time(training_planned_steps{%[1]s}[1h])` $of | query }}{{ . | first | value | printf "%.0f" }}{{ end }}
          state: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ with printf `training_run_state{%[1]s,state=~"crashed|ended|finished|cancelled"} == 1 or training_run_state{%[1]s} == 1` $of | query }}{{ . | first | label "state" }}{{ end }}
          cards: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ with printf `group by (instance, vendor, device) (card_run:accelerator_condition:value{%s,condition="idle"})` $of | query | sortByLabel "device" | sortByLabel "instance" }}{{ $node := . | first | label "instance" }}{{ $nodes := false }}{{ range . }}{{ if ne .Labels.instance $node }}{{ $nodes = true }}{{ end }}{{ end }}{{ $busy := . }}{{ $used := . }}{{ range $index, $card := . }}{{ if lt $index 8 }}{{ if $index }}; {{ end }}{{ if $nodes }}{{ .Labels.instance }} {{ end }}{{ .Labels.vendor }} {{ .Labels.device }}:{{ if or (not $index) (ne .Labels.instance $node) }}{{ $node = .Labels.instance }}{{ $busy = printf `100 * accelerator_utilization_ratio{instance=%q}` $node | query }}{{ $used = printf `accelerator_memory_used_bytes{instance=%q} / 2^30` $node | query }}{{ end }}{{ range $busy }}{{ if eq .Labels.device $card.Labels.device }}{{ if eq .Labels.vendor $card.Labels.vendor }} {{ printf "%.0f%%" .Value }}{{ end }}{{ end }}{{ end }}{{ range $used }}{{ if eq .Labels.device $card.Labels.device }}{{ if eq .Labels.vendor $card.Labels.vendor }} {{ printf "%.1fGiB" .Value }}{{ end }}{{ end }}{{ end }}{{ end }}{{ end }}{{ if gt (len .) 8 }}; ... ({{ len . }}){{ end }}{{ end }}
          duration_seconds: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ with printf `max(card_run:accelerator_condition:value{%s,condition="idle"})` $of | query }}{{ . | first | value | printf "%.0f" }}{{ end }}
          dashboard_url: >-
            {{ if $labels.run }}http://localhost:3000/d/training-run?var-origin={{ $labels.origin | urlquery }}&var-run={{ $labels.run | urlquery }}{{ else }}http://localhost:3000/d/training-devices?var-instance={{ $labels.instance | urlquery }}{{ end }}
          runbook_url: "http://localhost:9606/runbooks#acceleratoridle"

      - record: card:accelerator_busy:bool
        expr: |
          max by (instance, vendor, device) (accelerator_utilization_ratio) > bool 0.5

      # Many crossings, so that one start, stop or evaluation is not enough.
      - record: card_run:accelerator_condition:value
        expr: |
          card_run:accelerator_owner:info * on (instance, vendor, device) group_left () (
            max by (instance, vendor, device) (
              avg_over_time(accelerator_utilization_ratio[15m]) < 0.75
              and stddev_over_time(accelerator_utilization_ratio[15m]) > 0.25
            ) and changes(card:accelerator_busy:bool[15m]) >= 6 and card:accelerator_memory_load:ratio >= 1.5
          )
        labels: {"condition": "swinging"}

      - alert: AcceleratorUtilizationSwinging
        expr: |
          (
            group without (alertstate, severity, notify) (ALERTS{alertname="AcceleratorUtilizationSwinging"})
            or on (origin, run, instance) topk by (origin, run, instance) (1, owner:accelerator_pageable:timestamp)
          ) and on (origin, run, instance) (
            (
              group by (origin, run) (card_run:accelerator_condition:value{condition="swinging",run!=""}) or group by (instance) (card_run:accelerator_condition:value{condition="swinging",run=""})
            ) and on (origin, run, instance) topk by (origin, run, instance) (1, owner:accelerator_pageable:timestamp)
            or ALERTS{alertname="AcceleratorUtilizationSwinging",alertstate="firing"} and on (origin, run, instance) owner:accelerator_alerts_held:info
          )
        for: 5m
        keep_firing_for: 5m
        labels:
          severity: info
        annotations:
          summary: Utilization swings between busy and idle
          description: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ if $labels.run }}{{ $labels.run }} on {{ $labels.origin }}{{ else }}{{ $labels.instance }}{{ end }}: utilization swings between busy and idle, and averages {{ with printf `100 * min(card_run:accelerator_condition:value{%s,condition="swinging"})` $of | query }}{{ . | first | value | printf "%.0f" }}%{{ end }}{{ with printf `group by (instance, vendor, device) (card_run:accelerator_condition:value{%s,condition="swinging"})` $of | query | sortByLabel "device" | sortByLabel "instance" }} ({{ $node := . | first | label "instance" }}{{ $nodes := false }}{{ range . }}{{ if ne .Labels.instance $node }}{{ $nodes = true }}{{ end }}{{ end }}{{ range $index, $card := . }}{{ if lt $index 8 }}{{ if $index }}; {{ end }}{{ if $nodes }}{{ .Labels.instance }} {{ end }}{{ .Labels.vendor }} {{ .Labels.device }}{{ end }}{{ end }}{{ if gt (len .) 8 }}; ... ({{ len . }}){{ end }}){{ end }}. The cards may be waiting for data.
          host: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ if $labels.run }}{{ with printf `training_run_info{%[1]s,host!=""} or last_over_time(training_run_info{%[1]s,host!=""}[1h])` $of | query }}{{ . | first | label "host" }}{{ end }}{{ else }}{{ with printf `training_exporter_build_info{%[1]s} or last_over_time(training_exporter_build_info{%[1]s}[1h])` (printf `instance=%q` $labels.instance) | query }}{{ . | first | label "host" }}{{ end }}{{ end }}
          step: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ with printf `training_step{%[1]s} or last_over_time(training_step{%[1]s}[1h])` $of | query }}{{ . | first | value | printf "%.0f" }}{{ end }}
          planned_steps: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ with printf `training_planned_steps{%[1]s} or last_over_time(training_planned_steps{%[1]s}[1h])` $of | query }}{{ . | first | value | printf "%.0f" }}{{ end }}
          state: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ with printf `training_run_state{%[1]s,state=~"crashed|ended|finished|cancelled"} == 1 or training_run_state{%[1]s} == 1` $of | query }}{{ . | first | label "state" }}{{ end }}
          cards: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ with printf `group by (instance, vendor, device) (card_run:accelerator_condition:value{%s,condition="swinging"})` $of | query | sortByLabel "device" | sortByLabel "instance" }}{{ $node := . | first | label "instance" }}{{ $nodes := false }}{{ range . }}{{ if ne .Labels.instance $node }}{{ $nodes = true }}{{ end }}{{ end }}{{ $busy := . }}{{ $used := . }}{{ range $index, $card := . }}{{ if lt $index 8 }}{{ if $index }}; {{ end }}{{ if $nodes }}{{ .Labels.instance }} {{ end }}{{ .Labels.vendor }} {{ .Labels.device }}:{{ if or (not $index) (ne .Labels.instance $node) }}{{ $node = .Labels.instance }}{{ $busy = printf `100 * accelerator_utilization_ratio{instance=%q}` $node | query }}{{ $used = printf `accelerator_memory_used_bytes{instance=%q} / 2^30` $node | query }}{{ end }}{{ range $busy }}{{ if eq .Labels.device $card.Labels.device }}{{ if eq .Labels.vendor $card.Labels.vendor }} {{ printf "%.0f%%" .Value }}{{ end }}{{ end }}{{ end }}{{ range $used }}{{ if eq .Labels.device $card.Labels.device }}{{ if eq .Labels.vendor $card.Labels.vendor }} {{ printf "%.1fGiB" .Value }}{{ end }}{{ end }}{{ end }}{{ end }}{{ end }}{{ if gt (len .) 8 }}; ... ({{ len . }}){{ end }}{{ end }}
          value: >-
            {{ $of := printf `origin=%q,run=%q` $labels.origin $labels.run }}{{ if not $labels.run }}{{ $of = printf `instance=%q,run=""` $labels.instance }}{{ end }}{{ with printf `100 * min(card_run:accelerator_condition:value{%s,condition="swinging"})` $of | query }}{{ . | first | value | printf "%.0f" }}%{{ end }}
          dashboard_url: >-
            {{ if $labels.run }}http://localhost:3000/d/training-run?var-origin={{ $labels.origin | urlquery }}&var-run={{ $labels.run | urlquery }}{{ else }}http://localhost:3000/d/training-devices?var-instance={{ $labels.instance | urlquery }}{{ end }}
          runbook_url: "http://localhost:9606/runbooks#acceleratorutilizationswinging"
