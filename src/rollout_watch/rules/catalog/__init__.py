"""Rules for operators' kinds."""

from rollout_watch.rules.builtin import existence_rules

RULES = existence_rules({"monitoring.coreos.com": "PodMonitor PrometheusRule ServiceMonitor"})
