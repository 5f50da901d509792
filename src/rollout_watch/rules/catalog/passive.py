"""Kinds that have no status to wait for."""

from rollout_watch.base.model import Json, Verdict
from rollout_watch.rules.builtin import existence_rules
from rollout_watch.rules.catalog.entry import rules_for
from rollout_watch.rules.conventions import by_convention, is_blank
from rollout_watch.rules.rule import Context, exists

# Kinds that no controller gives a status worth waiting for.
_ONLY_EXIST = {
    "*.cluster.x-k8s.io": "*Identity *Template",
    "*.crossplane.io": "*ProviderConfig *ProviderConfigUsage StoreConfig",
    "*.upbound.io": "*ProviderConfig *ProviderConfigUsage StoreConfig",
    "apiextensions.crossplane.io": "Composition CompositionRevision EnvironmentConfig",
    "apps.kruise.io": "AdvancedCronJob PodProbeMarker WorkloadSpread",
    "argoproj.io": "AnalysisTemplate AppProject ClusterAnalysisTemplate ClusterWorkflowTemplate "
    "WorkflowEventBinding WorkflowTemplate",
    "caching.internal.knative.dev": "Image",
    "cloud.google.com": "BackendConfig",
    "configuration.konghq.com": "KongClusterPlugin KongIngress KongPlugin",
    "crd.projectcalico.org": "*",
    "elbv2.k8s.aws": "IngressClassParams",
    "extensions.istio.io": "WasmPlugin",
    "flagger.app": "AlertProvider MetricTemplate",
    "gateway.envoyproxy.io": "EnvoyProxy HTTPRouteFilter",
    "gateway.networking.k8s.io": "ReferenceGrant",
    "generators.external-secrets.io": "*",
    "k8s.cni.cncf.io": "NetworkAttachmentDefinition",
    "kafka.strimzi.io": "KafkaNodePool",
    "keda.sh": "ClusterTriggerAuthentication TriggerAuthentication",
    "linkerd.io": "ServiceProfile",
    "metallb.io": "BFDProfile BGPAdvertisement BGPPeer Community IPAddressPool L2Advertisement",
    "networking.gke.io": "FrontendConfig",
    "networking.internal.knative.dev": "ClusterDomainClaim",
    "networking.istio.io": "DestinationRule EnvoyFilter Gateway ProxyConfig ServiceEntry Sidecar "
    "VirtualService WorkloadEntry WorkloadGroup",
    "opentelemetry.io": "Instrumentation",
    "pkg.crossplane.io": "ControllerConfig DeploymentRuntimeConfig ImageConfig",
    "policy.linkerd.io": "AuthorizationPolicy MeshTLSAuthentication NetworkAuthentication Server "
    "ServerAuthorization",
    "postgresql.cnpg.io": "ClusterImageCatalog ImageCatalog ScheduledBackup",
    "projectcalico.org": "GlobalNetworkPolicy GlobalNetworkSet NetworkPolicy NetworkSet",
    "promoter.argoproj.io": "ControllerConfiguration",
    "secrets-store.csi.x-k8s.io": "SecretProviderClass",
    "security.istio.io": "AuthorizationPolicy PeerAuthentication RequestAuthentication",
    "snapshot.storage.k8s.io": "VolumeSnapshotClass",
    "tekton.dev": "ClusterTask Pipeline StepAction Task",
    "telemetry.istio.io": "Telemetry",
    "traefik.containo.us": "*",
    "traefik.io": "*",
    "triggers.tekton.dev": "ClusterTriggerBinding Trigger TriggerBinding TriggerTemplate",
}

# Kinds that get a status only in some releases, or only when something is wrong.
_SILENT_WHEN_WELL = {
    "argoproj.io": "CronWorkflow",
    "cilium.io": "CiliumClusterwideNetworkPolicy CiliumNetworkPolicy",
    "monitoring.coreos.com": "AlertmanagerConfig PodMonitor Probe PrometheusRule ScrapeConfig ServiceMonitor",
    "notification.toolkit.fluxcd.io": "Alert Provider",
}


def _silent_when_well(obj: Json, context: Context) -> Verdict:
    verdict = by_convention(obj, context)
    quiet = verdict.assumed or verdict.reason in ("NoStatus", "NoConditions")
    return exists(obj, context) if quiet or is_blank(obj.get("status")) else verdict


RULES = existence_rules(_ONLY_EXIST) + [
    rule
    for group, kinds in _SILENT_WHEN_WELL.items()
    for rule in rules_for(group, kinds, _silent_when_well, "it exists, with no bad news")
]
