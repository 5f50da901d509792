"""Kubeconfig files, and an environment in which no other one can be found."""

import json
import secrets
from pathlib import Path


def write(folder: Path, cluster: dict, user: dict, namespace: str | None = None) -> Path:
    context = {"cluster": "throwaway", "user": "throwaway", **({"namespace": namespace} if namespace else {})}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "throwaway",
        "clusters": [{"name": "throwaway", "cluster": cluster}],
        "users": [{"name": "throwaway", "user": user}],
        "contexts": [{"name": "throwaway", "context": context}],
    }
    path = folder / f"kubeconfig-{secrets.token_hex(4)}"
    path.touch(mode=0o600)
    path.write_text(json.dumps(config, indent=2, default=str))
    return path


def is_ambient(variable: str) -> bool:
    """Could this environment variable steer a client away from its cluster, or change what it prints?"""
    return variable.startswith(("KUBE", "HELM_", "ROLLOUT_WATCH_", "GITHUB_")) or variable.lower().endswith(
        "_proxy"
    )


def environment(base, home: Path, kubeconfig) -> dict[str, str]:
    kept = {name: value for name, value in base.items() if not is_ambient(name)}
    return {**kept, "HOME": str(home), "KUBECONFIG": str(kubeconfig)}
