# For `promtool test rules`. Samples are a minute apart.
rule_files: [../../docs/deploy/alerts.yaml]
tests:
  # web fails in minute 2 and is fixed after minute 4. A failed Job names no workload.
  - interval: 1m
    input_series:
      - series: rollout_watch_object_unready_seconds{group="apps",kind="Deployment",namespace="shop",name="web",status="InProgress",reason="Updating"}
        values: 0 60 stale
      - series: rollout_watch_object_unready_seconds{group="apps",kind="Deployment",namespace="shop",name="web",status="Failed",reason="CrashLoopBackOff"}
        values: _ _ 120 180 240 stale
      - series: rollout_watch_object_unready_seconds{group="batch",kind="Job",namespace="shop",name="migrate",status="Failed",reason="BackoffLimitExceeded"}
        values: 0+60x20
    alert_rule_test:
      - {alertname: WorkloadFailed, eval_time: 1m, exp_alerts: []}
      - alertname: WorkloadFailed
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, group: apps, kind: Deployment, namespace: shop, name: web, reason: CrashLoopBackOff}
            exp_annotations:
              summary: "Deployment shop/web has failed: CrashLoopBackOff."
              description: The daemon's page and GET /v1/objects?status=Failed give the causes.
      - {alertname: WorkloadFailed, eval_time: 5m, exp_alerts: []}

  # db is stuck, whatever its reason. Neither a long Job nor a failed workload is.
  - interval: 1m
    input_series:
      - series: rollout_watch_object_unready_seconds{group="apps",kind="StatefulSet",namespace="shop",name="db",status="InProgress",reason="Updating"}
        values: 0+60x8 stale
      - series: rollout_watch_object_unready_seconds{group="apps",kind="StatefulSet",namespace="shop",name="db",status="InProgress",reason="Unschedulable"}
        values: _x9 540+60x3 stale
      - series: rollout_watch_object_unready_seconds{group="batch",kind="Job",namespace="shop",name="backup",status="InProgress",reason="Running"}
        values: 0+60x20
      - series: rollout_watch_object_unready_seconds{group="apps",kind="Deployment",namespace="shop",name="web",status="Failed",reason="CrashLoopBackOff"}
        values: 0+60x20
    alert_rule_test:
      - {alertname: WorkloadStuck, eval_time: 10m, exp_alerts: []}
      - alertname: WorkloadStuck
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, group: apps, kind: StatefulSet, namespace: shop, name: db}
            exp_annotations:
              summary: StatefulSet shop/db has been unready for 11m 0s.
              description: The daemon's page and GET /v1/objects give the causes.
      - {alertname: WorkloadStuck, eval_time: 13m, exp_alerts: []}

  # The first failure of a kind counts, and the alert ends by itself.
  - interval: 1m
    input_series:
      - series: rollout_watch_rollouts_total{group="batch",kind="Job",outcome="failed"}
        values: 0 0 1+0x20
      - series: rollout_watch_rollouts_total{group="apps",kind="Deployment",outcome="completed"}
        values: 0+1x20
    alert_rule_test:
      - {alertname: RolloutFailed, eval_time: 1m, exp_alerts: []}
      - alertname: RolloutFailed
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, group: batch, kind: Job}
            exp_annotations:
              summary: A Job rollout failed in the last 10 minutes.
              description: GET /v1/rollouts?phase=failed names the object and the causes.
      - {alertname: RolloutFailed, eval_time: 13m, exp_alerts: []}

  # The disk fills. Receiver 1 is dead, and receiver 2 only needs retries.
  - interval: 1m
    input_series:
      - {series: rollout_watch_history_lag_seconds, values: 0+60x3 0}
      - {series: 'rollout_watch_notification_errors_total{receiver="1"}', values: 0+2x10}
      - {series: 'rollout_watch_notifications_delivered_total{receiver="1"}', values: 7+0x10}
      - {series: 'rollout_watch_notification_errors_total{receiver="2"}', values: 0+2x10}
      - {series: 'rollout_watch_notifications_delivered_total{receiver="2"}', values: 0+1x10}
    alert_rule_test:
      - {alertname: RolloutWatchHistoryBehind, eval_time: 2m, exp_alerts: []}
      - alertname: RolloutWatchHistoryBehind
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The daemon has not written its history for 3m 0s.
              description: Its disk is full or slow. A restart now would lose the unwritten rollouts.
      - {alertname: RolloutWatchNotificationsFailing, eval_time: 5m, exp_alerts: []}
      - alertname: RolloutWatchNotificationsFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, receiver: "1"}
            exp_annotations:
              summary: Receiver 1 takes no notifications.
              description: The daemon's log says why.
