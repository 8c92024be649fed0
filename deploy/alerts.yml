# Prometheus alert rules for tasklog. docs/http.md describes the metrics.
#
# Every server of a log reports the same figures, so the rules take the greatest. They assume one scrape job for
# each log. To test them: promtool test rules deploy/alerts_test.yml
groups:
  - name: tasklog
    rules:
      - alert: TasklogDown
        expr: max by (job) (tasklog_up) == 0 or absent(tasklog_up)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No query service answers, or none is scraped.

      - alert: TasklogProjectorDown
        expr: max by (job) (tasklog_projector_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No projector is working, so views stand still and recorders spool.

      - alert: TasklogLogUnwritable
        expr: max by (job) (tasklog_log_writable) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The log takes no frames. Run `tasklog status`.

      - alert: TasklogLogDamaged
        expr: max by (job) (tasklog_log_damaged) == 1
        labels: {severity: critical}
        annotations:
          summary: The log has lost events. Run `tasklog repair`.

      - alert: TasklogWarnings
        expr: max by (job) (tasklog_warnings) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The log needs attention. Run `tasklog status`.

      - alert: TasklogRunLost
        expr: max by (job) (tasklog_lost_runs) > max by (job) (tasklog_lost_runs offset 30m)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A recorder fell silent. Run `tasklog runs --status lost`.

      - alert: TasklogFramesMissing
        expr: max by (job) (tasklog_gaps) > max by (job) (tasklog_gaps offset 30m)
        labels: {severity: warning}
        annotations:
          summary: A run lacks frames. `tasklog runs` shows which.

      - alert: TasklogTasksStalled
        expr: max by (job) (tasklog_stalled_tasks) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An agent or a workflow has gone silent. Run `tasklog ls --stalled 10m`.

      - alert: TasklogTasksWaiting
        expr: max by (job) (tasklog_waiting_tasks) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A task waits for a person. Run `tasklog ls --status waiting`.
