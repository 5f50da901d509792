"""Operators whose readiness is a matter of conditions and phases."""

from rollout_watch.rules.catalog.entry import Entry

_READY = ("Ready",)

ENTRIES = (
    # Argo
    Entry(
        "argoproj.io", "Workflow",
        field="phase", ready=("Succeeded",), fatal=("Failed", "Error"), runs_once=True,
    ),
    Entry(
        "argoproj.io", "AnalysisRun Experiment",
        field="phase", ready=("Successful",), fatal=("Failed", "Error", "Inconclusive"), runs_once=True,
    ),
    Entry(
        "argoproj.io", "ApplicationSet",
        needs=("ResourcesUpToDate",), unless=("ErrorOccurred", "RolloutProgressing"),
    ),
    # A CommitStatus's phase is the news that it carries, not its own state.
    Entry("promoter.argoproj.io", "CommitStatus", needs=_READY),
    Entry("promoter.argoproj.io", "*", needs=_READY, conventions=True),
    # AWS Controllers for Kubernetes
    Entry(
        "*.services.k8s.aws", "*",
        needs=("ACK.ResourceSynced",), unless=("ACK.Recoverable",), fatal=("ACK.Terminal",),
        unless_false=("Ready", "ACK.ReferencesResolved"),
    ),
    # cert-manager
    Entry(
        "cert-manager.io", "CertificateRequest",
        needs=_READY, fatal=("Denied", "Failed", "InvalidRequest"),
    ),
    Entry("cert-manager.io", "ClusterIssuer Issuer", needs=_READY),
    Entry(
        "acme.cert-manager.io", "Challenge Order",
        field="state", ready=("valid",), fatal=("invalid", "errored", "expired"),
    ),
    # CloudNativePG
    Entry(
        "postgresql.cnpg.io", "Backup",
        field="phase", ready=("completed",), fatal=("failed",), runs_once=True,
    ),
    # Cluster API. Provisioned speaks only of the infrastructure, and Ready stays True through an upgrade.
    Entry(
        "cluster.x-k8s.io", "Cluster",
        field="phase", ready=("Provisioned",), fatal=("Failed",), conventions=True,
        unless_false=("ControlPlaneInitialized", "ControlPlaneReady", "TopologyReconciled"),
    ),
    Entry(
        "cluster.x-k8s.io", "MachineDeployment",
        field="phase", ready=("Running",), fatal=("Failed",), conventions=True,
        unless_false=("MachinesReady", "MachinesUpToDate"),
    ),
    # In v1beta1 Ready leaves out the node, and one that has stopped reporting is NodeHealthy=Unknown.
    Entry(
        "cluster.x-k8s.io", "Machine",
        field="phase", ready=("Running",), fatal=("Failed",), conventions=True, needs=("NodeHealthy",),
    ),
    # Config Connector
    Entry(
        "*.cnrm.cloud.google.com", "*",
        needs=_READY, fatal=("DependencyInvalid", "ManagementConflict"),
        retried=("CreateFailed", "UpdateFailed"),
    ),
    # Crossplane
    Entry("pkg.crossplane.io", "Configuration Function Provider", needs=("Installed", "Healthy")),
    Entry(
        "apiextensions.crossplane.io", "CompositeResourceDefinition",
        needs=("Established",), unless_false=("Offered",),
    ),
    Entry("*.*.crossplane.io", "*", needs=_READY, unless_false=("AsyncOperation",), conventions=True),
    Entry("*.upbound.io", "*", needs=_READY, unless_false=("AsyncOperation",), conventions=True),
    # External Secrets, Sealed Secrets
    Entry("external-secrets.io", "*", needs=_READY),
    Entry("bitnami.com", "SealedSecret", needs=("Synced",)),
    # Flagger
    Entry("flagger.app", "Canary", field="phase", ready=("Initialized", "Succeeded"), fatal=("Failed",)),
    # Flux
    Entry("*.toolkit.fluxcd.io", "*", needs=_READY, unless=("Reconciling",)),
    # Gateway API
    Entry("gateway.networking.k8s.io", "GatewayClass", needs=("Accepted",)),
    Entry("gateway.networking.k8s.io", "Gateway", needs=("Accepted", "Programmed"), conventions=True),
    # Karpenter
    Entry("karpenter.sh", "NodeClaim", needs=_READY),
    Entry("karpenter.sh", "NodePool", needs=_READY, unless_false=("NodeRegistrationHealthy",)),
    Entry("karpenter.k8s.aws", "EC2NodeClass", needs=_READY),
    # KEDA. Active=False only means that there is no work.
    Entry("keda.sh", "ScaledJob ScaledObject", needs=_READY, unless=("Fallback",)),
    # Knative
    Entry(
        "*.knative.dev", "*",
        needs=_READY, fatal=("ProgressDeadlineExceeded",), retried=("RevisionFailed",),
    ),
    # Operator Lifecycle Manager
    Entry("operators.coreos.com", "ClusterServiceVersion", field="phase", ready=("Succeeded",)),
    # Prometheus Operator
    Entry(
        "monitoring.coreos.com", "Alertmanager Prometheus PrometheusAgent ThanosRuler",
        needs=("Available",), conventions=True,
    ),
    # Strimzi
    Entry(
        "kafka.strimzi.io",
        "Kafka KafkaBridge KafkaConnect KafkaTopic KafkaUser",
        needs=_READY, unless=("NotReady", "ReconciliationPaused"),
    ),
    Entry(
        "kafka.strimzi.io", "KafkaConnector KafkaMirrorMaker2",
        needs=_READY, unless=("NotReady", "ReconciliationPaused"), conventions=True,
    ),
    # Volume snapshots
    Entry(
        "snapshot.storage.k8s.io", "VolumeSnapshot VolumeSnapshotContent",
        field="readyToUse", ready=("true",),
    ),
)  # fmt: skip

# Kinds that no controller gives a status worth waiting for.
ONLY_EXIST = {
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
SILENT_WHEN_WELL = {
    "argoproj.io": "CronWorkflow",
    "cilium.io": "CiliumClusterwideNetworkPolicy CiliumNetworkPolicy",
    "monitoring.coreos.com": "AlertmanagerConfig PodMonitor Probe PrometheusRule ScrapeConfig ServiceMonitor",
    "notification.toolkit.fluxcd.io": "Alert Provider",
}
