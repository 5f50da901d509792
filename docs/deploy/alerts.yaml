groups:
  - name: rollout-watch
    rules:
      - alert: RolloutFailed
        expr: sum by (group, kind) (increase(rollout_watch_rollouts_total{outcome="failed"}[10m])) > 0
        labels:
          severity: warning
        annotations:
          summary: A {{ $labels.kind }} rollout failed in the last 10 minutes.
          description: The daemon's `rollout` events name the object and the reason.

      # A failed Job stays Failed until it is deleted, so Jobs are left to the alert above.
      - alert: WorkloadsFailing
        expr: sum by (group, kind) (rollout_watch_objects{status="Failed", kind!="Job"}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} objects of kind {{ $labels.kind }} are Failed."
          description: GET /v1/objects?status=Failed lists them with their causes.

      - alert: RolloutsSlow
        expr: |
          histogram_quantile(0.9, sum by (group, kind, le) (
            rate(rollout_watch_rollout_duration_seconds_bucket{outcome="completed", kind!="Job"}[1h])
          )) > 600
        for: 30m
        labels:
          severity: info
        annotations:
          summary: Over a tenth of {{ $labels.kind }} rollouts take more than 10 minutes.

      - alert: RolloutWatchStale
        expr: rollout_watch_stream_stale_seconds > 120
        labels:
          severity: warning
        annotations:
          summary: The daemon has not seen {{ $labels.resource }} for {{ $value | humanizeDuration }}.
          description: Its log and its `stream` events say why. What it reports may be out of date.

      - alert: RolloutWatchTypeMissing
        expr: rollout_watch_missing_types > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: The daemon was told to watch a type that the cluster does not have.
          description: Its log names the type. Install the CRD, or correct the spelling.

      - alert: RolloutWatchAbsent
        expr: absent(rollout_watch_objects)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: No rollout-watch daemon is being scraped.
