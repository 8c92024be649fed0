# An eval_time without exp_alerts expects silence.
rule_files: [alerts.yml]
tests:
  - name: one server that answers is enough
    interval: 1m
    input_series:
      - {series: 'tasklog_up{job="log",instance="a"}', values: 0x30}
      - {series: 'tasklog_up{job="log",instance="b"}', values: 1x10 0x20}
    alert_rule_test:
      - {alertname: TasklogDown, eval_time: 10m}
      - {alertname: TasklogDown, eval_time: 13m}
      - alertname: TasklogDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: log, severity: critical}
            exp_annotations:
              summary: No query service answers, or none is scraped.

  - name: no scrape at all is an outage too
    interval: 1m
    input_series:
      - {series: 'tasklog_up{job="log",instance="a"}', values: 1x5}
    alert_rule_test:
      - {alertname: TasklogDown, eval_time: 5m}
      - alertname: TasklogDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No query service answers, or none is scraped.

  - name: a failover is no outage
    interval: 1m
    input_series:
      - {series: 'tasklog_projector_up{job="log",instance="a"}', values: 1 0 0 1x5 0x20}
    alert_rule_test:
      - {alertname: TasklogProjectorDown, eval_time: 2m}
      - alertname: TasklogProjectorDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: log, severity: critical}
            exp_annotations:
              summary: No projector is working, so views stand still and recorders spool.

  - name: a full log
    interval: 1m
    input_series:
      - {series: 'tasklog_log_writable{job="log",instance="a"}', values: 1x5 0x20}
    alert_rule_test:
      - {alertname: TasklogLogUnwritable, eval_time: 7m}
      - alertname: TasklogLogUnwritable
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: log, severity: critical}
            exp_annotations:
              summary: The log takes no frames. Run `tasklog status`.

  - name: damage fires at once, until the repair
    interval: 1m
    input_series:
      - {series: 'tasklog_log_damaged{job="log",instance="a"}', values: 0 1 1 0}
    alert_rule_test:
      - {alertname: TasklogLogDamaged, eval_time: 0m}
      - {alertname: TasklogLogDamaged, eval_time: 3m}
      - alertname: TasklogLogDamaged
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: log, severity: critical}
            exp_annotations:
              summary: The log has lost events. Run `tasklog repair`.

  - name: a warning that lasts
    interval: 1m
    input_series:
      - {series: 'tasklog_warnings{job="log",instance="a"}', values: 1x30}
    alert_rule_test:
      - {alertname: TasklogWarnings, eval_time: 10m}
      - alertname: TasklogWarnings
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: log, severity: warning}
            exp_annotations:
              summary: The log needs attention. Run `tasklog status`.

  - name: only a newly lost run fires, once for all servers
    interval: 1m
    input_series:
      - {series: 'tasklog_lost_runs{job="log",instance="a"}', values: 3x40 4x60}
      - {series: 'tasklog_lost_runs{job="log",instance="b"}', values: 3x40 4x60}
    alert_rule_test:
      - {alertname: TasklogRunLost, eval_time: 40m}
      - {alertname: TasklogRunLost, eval_time: 90m}
      - alertname: TasklogRunLost
        eval_time: 50m
        exp_alerts:
          - exp_labels: {job: log, severity: warning}
            exp_annotations:
              summary: A recorder fell silent. Run `tasklog runs --status lost`.

  - name: a new gap fires, and a prune does not
    interval: 1m
    input_series:
      - {series: 'tasklog_gaps{job="log",instance="a"}', values: 5x35 1x35 2x10}
    alert_rule_test:
      - {alertname: TasklogFramesMissing, eval_time: 40m}
      - alertname: TasklogFramesMissing
        eval_time: 75m
        exp_alerts:
          - exp_labels: {job: log, severity: warning}
            exp_annotations:
              summary: A run lacks frames. `tasklog runs` shows which.

  - name: a stall
    interval: 1m
    input_series:
      - {series: 'tasklog_stalled_tasks{job="log",instance="a"}', values: 0x5 2x20}
    alert_rule_test:
      - {alertname: TasklogTasksStalled, eval_time: 7m}
      - alertname: TasklogTasksStalled
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: log, severity: warning}
            exp_annotations:
              summary: An agent or a workflow has gone silent. Run `tasklog ls --stalled 10m`.

  - name: a long wait
    interval: 1m
    input_series:
      - {series: 'tasklog_waiting_tasks{job="log",instance="a"}', values: 1x30}
    alert_rule_test:
      - {alertname: TasklogTasksWaiting, eval_time: 10m}
      - alertname: TasklogTasksWaiting
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: log, severity: warning}
            exp_annotations:
              summary: A task waits for a person. Run `tasklog ls --status waiting`.
