"""Kubeconfig, credentials, discovery and requests: the only place that knows HTTP to the cluster."""
