"""Kinds that have no status to wait for."""

from rollout_watch.rules.builtin import existence_rules
from rollout_watch.rules.catalog.entry import CatalogEntry, rules_of

# Kinds that no controller gives a status worth waiting for.
_ONLY_EXIST = {
    "*.cluster.x-k8s.io": "*Identity *Template",
    "*.crossplane.io": "*ProviderConfig *ProviderConfigUsage StoreConfig",
    "*.upbound.io": "*ProviderConfig *ProviderConfigUsage StoreConfig",
    "apiextensions.crossplane.io": "Composition EnvironmentConfig",
    "apps.kruise.io": "AdvancedCronJob",
    "argoproj.io": "AnalysisTemplate AppProject ClusterAnalysisTemplate ClusterWorkflowTemplate "
    "WorkflowEventBinding WorkflowTemplate",
    "caching.internal.knative.dev": "Image",
    "cilium.io": "CiliumBGPAdvertisement CiliumBGPNodeConfigOverride CiliumBGPPeeringPolicy CiliumCIDRGroup "
    "CiliumClusterwideEnvoyConfig CiliumEgressGatewayPolicy CiliumEnvoyConfig CiliumNodeConfig "
    "CiliumPodIPPool",
    "cloud.google.com": "BackendConfig",
    "configuration.konghq.com": "KongClusterPlugin KongIngress KongPlugin",
    "crd.projectcalico.org": "*",
    "elbv2.k8s.aws": "IngressClassParams",
    "gateway.envoyproxy.io": "HTTPRouteFilter",
    "gateway.networking.k8s.io": "ReferenceGrant",
    "generators.external-secrets.io": "*",
    "k8s.cni.cncf.io": "NetworkAttachmentDefinition",
    "keda.sh": "ClusterTriggerAuthentication TriggerAuthentication",
    "kyverno.io": "PolicyException",
    "linkerd.io": "ServiceProfile",
    "metallb.io": "BFDProfile BGPAdvertisement BGPPeer Community IPAddressPool L2Advertisement",
    "networking.gke.io": "FrontendConfig",
    "networking.internal.knative.dev": "ClusterDomainClaim",
    "opentelemetry.io": "Instrumentation",
    "pkg.crossplane.io": "ControllerConfig DeploymentRuntimeConfig ImageConfig",
    "policies.kyverno.io": "PolicyException",
    "policy.linkerd.io": "AuthorizationPolicy MeshTLSAuthentication NetworkAuthentication Server "
    "ServerAuthorization",
    "postgresql.cnpg.io": "ClusterImageCatalog ImageCatalog",
    "projectcalico.org": "GlobalNetworkPolicy GlobalNetworkSet NetworkPolicy NetworkSet",
    "promoter.argoproj.io": "ControllerConfiguration",
    "secrets-store.csi.x-k8s.io": "SecretProviderClass",
    "snapshot.storage.k8s.io": "VolumeSnapshotClass",
    "tekton.dev": "ClusterTask Pipeline StepAction Task",
    "traefik.containo.us": "*",
    "traefik.io": "*",
    "triggers.tekton.dev": "ClusterTriggerBinding Trigger TriggerBinding TriggerTemplate",
}

# Kinds that get a status only in some releases, once their schedule comes round, or when something is wrong.
_SILENT_WHEN_WELL = {
    "argoproj.io": "CronWorkflow",
    "cilium.io": "CiliumBGPClusterConfig CiliumBGPPeerConfig CiliumClusterwideNetworkPolicy "
    "CiliumL2AnnouncementPolicy CiliumLocalRedirectPolicy CiliumNetworkPolicy",
    "flagger.app": "AlertProvider MetricTemplate",
    "gateway.envoyproxy.io": "EnvoyProxy",
    "kyverno.io": "CleanupPolicy ClusterCleanupPolicy",
    "monitoring.coreos.com": "AlertmanagerConfig PodMonitor Probe PrometheusRule ScrapeConfig ServiceMonitor",
    "notification.toolkit.fluxcd.io": "Alert Provider",
    "policies.kyverno.io": "DeletingPolicy NamespacedDeletingPolicy",
    "postgresql.cnpg.io": "ScheduledBackup",
}

RULES = rules_of(
    existence_rules(_ONLY_EXIST),
    *(
        CatalogEntry(group, kinds, optional=True, conventions=True)
        for group, kinds in _SILENT_WHEN_WELL.items()
    ),
)
