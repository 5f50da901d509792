groups:
  - name: rollout-watch
    rules:
      # These two name the workload, and need --metrics-objects. A failed Job stays Failed until it is
      # deleted, and a running one may rightly take hours, so Jobs are left to RolloutFailed.
      - alert: WorkloadFailed
        expr: |
          max by (group, kind, namespace, name, reason) (
            rollout_watch_object_unready_seconds{status="Failed", kind!="Job"}
          )
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} has failed: {{ $labels.reason }}."
          description: The daemon's page and GET /v1/objects?status=Failed give the causes.

      # Without `reason`, which changes as a rollout goes on and would start a new alert each time.
      - alert: WorkloadStuck
        expr: |
          max by (group, kind, namespace, name) (
            rollout_watch_object_unready_seconds{status!="Failed", kind!="Job"}
          ) > 600
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} has been unready for {{ $value | humanizeDuration }}."
          description: The daemon's page and GET /v1/objects give the causes.

      - alert: RolloutFailed
        expr: sum by (group, kind) (increase(rollout_watch_rollouts_total{outcome="failed"}[10m])) > 0
        labels:
          severity: warning
        annotations:
          summary: A {{ $labels.kind }} rollout failed in the last 10 minutes.
          description: GET /v1/rollouts?phase=failed names the object and the causes.

      # For a daemon without --metrics-objects, and for objects beyond its limit.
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

      - alert: RolloutWatchHistoryBehind
        expr: rollout_watch_history_lag_seconds > 120
        labels:
          severity: warning
        annotations:
          summary: The daemon has not written its history for {{ $value | humanizeDuration }}.
          description: Its disk is full or slow. A restart now would lose the unwritten rollouts.

      - alert: RolloutWatchNotificationsFailing
        expr: |
          increase(rollout_watch_notification_errors_total[10m]) > 0
          unless increase(rollout_watch_notifications_delivered_total[10m]) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Receiver {{ $labels.receiver }} takes no notifications.
          description: The daemon's log says why.

      - alert: RolloutWatchAbsent
        expr: absent(rollout_watch_objects)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: No rollout-watch daemon is being scraped.
