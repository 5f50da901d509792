apps.kruise.io/StatefulSet:
  - {is: InProgress NoStatus}
  - {is: InProgress NotObserved, status: {replicas: 1, updatedReplicas: 1, availableReplicas: 1}}
  - {is: Current, status: {observedGeneration: 2, replicas: 1, updatedReplicas: 1, availableReplicas: 1}}
  - {is: InProgress Unavailable, status: {observedGeneration: 2, replicas: 1, updatedReplicas: 1, availableReplicas: 1, updatedAvailableReplicas: 0}}
  - {is: InProgress Unavailable, spec: {updateStrategy: {rollingUpdate: {minReadySeconds: 9}}}, status: {observedGeneration: 2, replicas: 1, updatedReplicas: 1, readyReplicas: 1}}
  - {is: InProgress Paused, spec: {updateStrategy: {rollingUpdate: {paused: true}}}, status: {observedGeneration: 2, replicas: 1, availableReplicas: 1}}
  - {is: Current HeldBack, spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}}, status: {observedGeneration: 2, replicas: 3, updatedReplicas: 1, availableReplicas: 3}}
  - {is: InProgress Updating, spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}}, status: {observedGeneration: 2, replicas: 3, updatedReplicas: 2, availableReplicas: 3, currentRevision: a, updateRevision: a}}
apps.kruise.io/CloneSet:
  - {is: Current HeldBack, says: 3 held back, spec: {replicas: 10, updateStrategy: {partition: 25%}}, status: {observedGeneration: 2, replicas: 10, updatedReplicas: 7, availableReplicas: 10}}
  - {is: InProgress, says: 0 of 1 pods updated, spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 90%}}}, status: &old {observedGeneration: 2, replicas: 3, availableReplicas: 3}}
  - {is: Current HeldBack, spec: {replicas: 3, updateStrategy: {partition: 100%}}, status: *old}
  - {is: InProgress, says: 0 of 2 pods updated, spec: {replicas: 3}, status: {<<: *old, expectedUpdatedReplicas: 2}}
  - {is: InProgress, says: FailedScale=True, status: {observedGeneration: 2}, conditions: FailedScale=True}
  - {is: Failed ProgressDeadlineExceeded, status: {observedGeneration: 2, replicas: 1}, conditions: Progressing=False/ProgressDeadlineExceeded}
apps.kruise.io/DaemonSet:
  - {is: InProgress, says: 7 of 8 pods updated, spec: &quarter {updateStrategy: {rollingUpdate: {partition: 25%}}}, status: {observedGeneration: 2, desiredNumberScheduled: 10, updatedNumberScheduled: 7, numberAvailable: 10}}
  - {is: Current HeldBack, spec: *quarter, status: {observedGeneration: 2, desiredNumberScheduled: 10, updatedNumberScheduled: 8, numberAvailable: 10}}
apps.kruise.io/SidecarSet:
  - {is: Current, says: no pod matches, status: {observedGeneration: 2, matchedPods: 0}}
  - {is: InProgress Unavailable, status: {observedGeneration: 2, matchedPods: 2, updatedPods: 2, readyPods: 1, updatedReadyPods: 1}}
  - {is: Current, spec: {updateStrategy: {partition: 1}}, status: {observedGeneration: 2, matchedPods: 2, updatedPods: 1, readyPods: 2, updatedReadyPods: 1}}
  - {is: InProgress Unavailable, spec: {updateStrategy: {partition: 1}}, status: {observedGeneration: 2, matchedPods: 2, updatedPods: 1, readyPods: 1}}
apps.kruise.io/UnitedDeployment:
  - {is: Current HeldBack, spec: {replicas: 3, updateStrategy: {manualUpdate: {partitions: {a: 1, b: 1}}}}, status: &united {observedGeneration: 2, replicas: 3, readyReplicas: 3, updatedReplicas: 1, updatedReadyReplicas: 1}}
  - {is: InProgress Updating, spec: {replicas: 3}, status: *united}
  - {is: InProgress Updating, spec: {replicas: 3, updateStrategy: {manualUpdate: {partitions: {a: 9}}}}, status: {<<: *united, subsetReplicas: {a: 1, b: 2}}}
  - {is: Current, status: {<<: *united, updatedReplicas: 3, updatedReadyReplicas: 3, subsetReplicas: {a: 1, b: 2}}}
  - {is: InProgress Unavailable, spec: {replicas: 1}, status: {observedGeneration: 2, replicas: 1, readyReplicas: 1, updatedReplicas: 1}}
apps.kruise.io/BroadcastJob:
  - {is: Current +final, status: {phase: completed, desired: 2, succeeded: 2}}
  - {is: Failed +final, status: {phase: completed, desired: 2, succeeded: 1, failed: 1}}
  - {is: InProgress Running, status: {phase: running, desired: 2, succeeded: 2}}
  - {is: Current, spec: {completionPolicy: {type: Never}}, status: {phase: running, desired: 2, succeeded: 2}}
apps.kruise.io/AdvancedCronJob:
  - {is: Current Exists}
core.cnrm.cloud.google.com/ConfigConnector:
  - {is: InProgress NoStatus}
  - {is: Current Healthy, status: {healthy: true, observedGeneration: 0}}
  - {is: InProgress NotObserved, status: {healthy: true, observedGeneration: 1}}
  - {is: InProgress NotHealthy, says: no such secret, status: {healthy: false, errors: [no such secret]}}
core.cnrm.cloud.google.com/ConfigConnectorContext:
  - {is: Current Healthy, status: {healthy: true}}
  - {is: InProgress NotHealthy, status: {healthy: false}}
sql.cnrm.cloud.google.com/SQLInstance:
  - {is: Current, conditions: Ready=True/UpToDate}
  - {is: InProgress, says: no Ready condition, status: {observedGeneration: 2}}
  - {is: InProgress UpdateFailed +failing, conditions: Ready=False/UpdateFailed}
  - {is: InProgress DependencyNotReady, conditions: Ready=False/DependencyNotReady}
  - {is: Failed DependencyInvalid, conditions: Ready=False/DependencyInvalid}
  - {is: InProgress NotObserved, status: {observedGeneration: 1}, conditions: Ready=False/ManagementConflict}
  - {is: InProgress CreateFailed +failing, conditions: Ready=False/CreateFailed}
gateway.networking.k8s.io/Gateway:
  - {is: Current, conditions: Accepted=True@2 Programmed=True@2}
  - {is: InProgress, conditions: Accepted=True@2}
  - {is: InProgress, says: listeners, status: {listeners: [{conditions: [{type: Conflicted, status: "True"}]}]}, conditions: Accepted=True Programmed=True}
gateway.networking.k8s.io/HTTPRoute:
  - {is: Current, spec: {parentRefs: [{name: a}]}, status: &accepted {parents: [{parentRef: {name: a, namespace: demo}, conditions: [{type: Accepted, status: "True", observedGeneration: 2}]}]}}
  - {is: InProgress, says: parent b, spec: {parentRefs: [{name: a}, {name: b}]}, status: *accepted}
  - {is: InProgress NotAccepted, spec: {parentRefs: [{name: a, namespace: other}]}, status: *accepted}
  - {is: InProgress NotObserved, generation: 3, spec: {parentRefs: [{name: a}]}, status: *accepted}
  - {is: InProgress BackendNotFound, status: {parents: [{conditions: [{type: Accepted, status: "True"}, {type: ResolvedRefs, status: "False", reason: BackendNotFound}]}]}}
  - {is: Current, spec: {parentRefs: [{group: "", kind: Service, name: a}]}, status: {parents: [{parentRef: {group: core, kind: Service, name: a}, conditions: [{type: Accepted, status: "True"}]}]}}
gateway.networking.k8s.io/BackendTLSPolicy:
  - {is: InProgress NotAccepted, status: {ancestors: [{conditions: []}]}}
  - {is: Current Unused +assumed, status: {ancestors: []}}
  - {is: InProgress NoStatus}
argoproj.io/Rollout:
  - {is: Current, status: {observedGeneration: "2", phase: Healthy}}
  - {is: InProgress NotObserved, status: {observedGeneration: "1", phase: Healthy}}
  - {is: InProgress NotObserved, metadata: {annotations: {rollout.argoproj.io/workload-generation: "4"}}, spec: {workloadRef: {name: a}}, status: {phase: Healthy, workloadObservedGeneration: "3"}}
  - {is: InProgress Paused, status: {phase: Paused, message: CanaryPauseStep}}
  - {is: Failed RolloutAborted, status: {phase: Degraded, message: "RolloutAborted: metric failed"}}
  - {is: Current, status: {replicas: 1, updatedReplicas: 1, availableReplicas: 1, currentPodHash: b, stableRS: b}}
  - {is: InProgress, status: {replicas: 1, updatedReplicas: 1, availableReplicas: 1, currentPodHash: b, stableRS: a}}
argoproj.io/Workflow:
  - {is: InProgress Running, status: {phase: Running}}
  - {is: Current +final, status: {phase: Succeeded, nodes: {retried: {phase: Failed}}}}
  - {is: Failed Error +final, status: {phase: Error}}
argoproj.io/CronWorkflow:
  - {is: Current Exists}
  - {is: InProgress, conditions: SpecError=True}
argoproj.io/Application:
  - {is: Current, status: &synced {health: {status: Healthy}, sync: {status: Synced, comparedTo: {source: {targetRevision: v1}}}}}
  - {is: InProgress NotObserved, spec: {source: {targetRevision: v2}}, status: *synced}
  - {is: InProgress Syncing, operation: {sync: {}}, status: *synced}
  - {is: InProgress Degraded, status: {<<: *synced, health: {status: Degraded}}}
  - {is: InProgress OutOfSync, status: {<<: *synced, sync: {status: OutOfSync}}}
  - {is: InProgress SyncFailed +failing, status: {sync: {status: OutOfSync}, operationState: {phase: Failed}}}
  - {is: InProgress NotObserved, spec: {source: {targetRevision: v1, helm: {valuesObject: {tag: b}}}}, status: *synced}
  - {is: Current, spec: {source: {targetRevision: v1, directory: {recurse: false}}}, status: *synced}
  - {is: InProgress SyncFailed +failing, status: {<<: *synced, operationState: {phase: Failed, syncResult: {resources: &hooks [{hookType: PostSync, hookPhase: Failed}]}}}}
  - {is: Current, status: {<<: *synced, operationState: {phase: Failed, syncResult: {revision: older, resources: *hooks}}}}
helm.toolkit.fluxcd.io/HelmRelease:
  - {is: Current, status: {observedGeneration: 2}, conditions: Ready=True@2 Released=True@1}
  - {is: InProgress NotObserved, status: {observedGeneration: -1}}
  - {is: InProgress Progressing, status: {observedGeneration: 1}, conditions: Ready=Unknown/Progressing@2}
  - {is: Failed RetriesExceeded, conditions: Ready=False@2 Stalled=True/RetriesExceeded@2}
  - {is: InProgress Paused, spec: {suspend: true}}
source.toolkit.fluxcd.io/HelmRepository:
  - {is: Current Exists, spec: {type: oci}}
  - {is: InProgress NoStatus}
notification.toolkit.fluxcd.io/Alert:
  - {is: Current Exists}
flagger.app/Canary:
  - {is: Current, status: {phase: Initialized}}
  - {is: InProgress WaitingPromotion, status: {phase: WaitingPromotion}}
  - {is: Failed, status: {phase: Failed}}
cert-manager.io/Certificate:
  - {is: Current, conditions: Ready=True@2}
  - {is: InProgress, conditions: Ready=True@2 Issuing=True@2}
  - {is: InProgress +failing, conditions: Ready=False/DoesNotExist Issuing=False/Failed}
  - {is: Current, generation: 3, conditions: Ready=True@3 Issuing=False/Failed@2}
  - {is: InProgress NotObserved, generation: 3, conditions: Ready=True@2 Issuing=False/Failed@2}
  - {is: InProgress Failed +failing, conditions: Ready=True@2 Issuing=False/Failed@2}
cert-manager.io/CertificateRequest:
  - {is: Failed, conditions: Denied=True}
s3.aws.upbound.io/Bucket:
  - {is: Current, conditions: Ready=True Synced=True}
  - {is: InProgress, conditions: Ready=True Synced=False/ReconcileError}
  - {is: InProgress, status: {atProvider: {id: a}}}
  - {is: InProgress Ongoing, conditions: Ready=True Synced=True AsyncOperation=False/Ongoing}
aws.upbound.io/ProviderConfig:
  - {is: Current Exists}
pkg.crossplane.io/Provider:
  - {is: InProgress, says: no Healthy condition, conditions: Installed=True}
s3.services.k8s.aws/Bucket:
  - {is: Current, conditions: ACK.ResourceSynced=True}
  - {is: InProgress, conditions: ACK.ResourceSynced=True ACK.Recoverable=True}
  - {is: Failed, conditions: ACK.ResourceSynced=False ACK.Terminal=True}
  - {is: InProgress, conditions: ACK.ResourceSynced=True Ready=False}
serving.knative.dev/Service:
  - {is: InProgress, conditions: ConfigurationsReady=True}
  - {is: InProgress RevisionFailed +failing, conditions: Ready=False/RevisionFailed}
cluster.x-k8s.io/Cluster:
  - {is: Current, status: {phase: Provisioned}, conditions: Available=True RollingOut=False Paused=False}
  - {is: InProgress, status: {phase: Provisioned}, conditions: Available=True RollingOut=True}
  - {is: InProgress ControlPlaneUpgradePending, status: {phase: Provisioned}, conditions: Ready=True TopologyReconciled=False/ControlPlaneUpgradePending}
infrastructure.cluster.x-k8s.io/AWSMachineTemplate:
  - {is: Current Exists}
external-secrets.io/ExternalSecret:
  - {is: InProgress SecretSyncedError, conditions: Ready=False/SecretSyncedError}
  - {is: Current, status: {syncedResourceVersion: 2-5f7d}, conditions: Ready=True}
  - {is: InProgress NotObserved, spec: {refreshInterval: 10m0s}, status: &older {syncedResourceVersion: 1-5f7d}, conditions: Ready=True}
  - {is: Current, spec: {refreshInterval: 0s}, status: *older, conditions: Ready=True}
  - {is: Current, spec: {refreshPolicy: CreatedOnce}, status: *older, conditions: Ready=True}
bitnami.com/SealedSecret:
  - {is: InProgress, status: {observedGeneration: 2}}
  - {is: Current, conditions: Synced=True}
keda.sh/ScaledObject:
  - {is: Current, conditions: Ready=True Active=False Fallback=Unknown Paused=True}
  - {is: InProgress, conditions: Ready=True Fallback=True}
karpenter.sh/NodeClaim:
  - {is: InProgress, conditions: Launched=True Registered=True}
operators.coreos.com/Subscription:
  - {is: Current, status: {state: AtLatestKnown}, conditions: CatalogSourcesUnhealthy=False}
  - {is: InProgress, status: {state: UpgradeAvailable}}
  - {is: Current, status: {state: AtLatestKnown, currentCSV: a.v2, installedCSV: a.v2}, conditions: CatalogSourcesUnhealthy=False InstallPlanMissing=True}
  - {is: InProgress, status: {state: AtLatestKnown, currentCSV: a.v2, installedCSV: a.v1}, conditions: CatalogSourcesUnhealthy=False InstallPlanMissing=True}
monitoring.coreos.com/Prometheus:
  - {is: Current, conditions: Available=True Reconciled=True}
  - {is: InProgress, conditions: Available=Degraded Reconciled=True}
  - {is: InProgress Updating, spec: {replicas: 2, shards: 2}, status: {replicas: 4, availableReplicas: 4, updatedReplicas: 2}, conditions: Available=True}
monitoring.coreos.com/PrometheusRule:
  - {is: Current Exists}
networking.istio.io/Gateway:
  - {is: Current Exists}
  - {is: InProgress, says: IST0101, status: {observedGeneration: "2", validationMessages: &errors [{level: ERROR, type: {code: IST0101}}]}}
  - {is: Current Exists, status: {observedGeneration: "1", validationMessages: *errors}}
  - {is: Current Exists, status: {validationMessages: [{level: WARNING}]}}
traefik.io/Middleware:
  - {is: Current Exists}
kafka.strimzi.io/Kafka:
  - {is: Current, conditions: Warning=True Ready=True}
  - {is: InProgress Creating, conditions: NotReady=True/Creating}
  - {is: InProgress Paused, conditions: ReconciliationPaused=True}
postgresql.cnpg.io/Cluster:
  - {is: Current, spec: {instances: 2}, status: {phase: Cluster in healthy state, readyInstances: 2}, conditions: Ready=True LastBackupSucceeded=False/LastBackupFailed}
  - {is: InProgress, says: 2 of 3, spec: {instances: 3}, status: {phase: Cluster in healthy state, readyInstances: 2}, conditions: Ready=True}
  - {is: Current, spec: {instances: 1}, status: {phase: Cluster in healthy state, readyInstances: 1}}
  - {is: InProgress ScalingDown, spec: {instances: 2}, status: {phase: Cluster in healthy state, instances: 3, readyInstances: 3}, conditions: Ready=True}
  - {is: InProgress Hibernated, spec: {instances: 1}, status: {phase: Cluster in healthy state}, conditions: Ready=True cnpg.io/hibernation=True/Hibernated}
  - {is: Failed, status: {phase: Cluster is unrecoverable and needs manual intervention}}
elasticsearch.k8s.elastic.co/Elasticsearch:
  - {is: Current, spec: {nodeSets: [{count: 1}, {count: 2}]}, status: &green {health: green, phase: Ready, availableNodes: 3}}
  - {is: InProgress, says: 3 of 4, spec: {nodeSets: [{count: 4}]}, status: *green}
  - {is: InProgress, status: {<<: *green, phase: ApplyingChanges}}
  - {is: Failed Invalid, status: {phase: Invalid}}
gloo.solo.io/Upstream:
  - {is: Current, status: {state: 1}}
  - {is: InProgress Rejected, status: {statuses: {a: {state: Accepted}, b: {state: Rejected}}}}
flink.apache.org/FlinkDeployment:
  - {is: Current Suspended, spec: {job: {state: suspended}}, status: &suspended {jobStatus: {state: SUSPENDED}, jobManagerDeploymentStatus: MISSING}}
  - {is: InProgress, spec: {job: {state: running}}, status: *suspended}
  - {is: InProgress NotStable, status: {jobManagerDeploymentStatus: READY, lifecycleState: DEPLOYED}}
  - {is: Current, status: {jobManagerDeploymentStatus: READY, lifecycleState: STABLE}}
numaflow.numaproj.io/Pipeline:
  - {is: Current Suspended, spec: {lifecycle: {desiredPhase: Paused}}, status: {phase: Paused}}
apps.openshift.io/DeploymentConfig:
  - {is: InProgress, conditions: Available=True Progressing=Unknown}
  - {is: Current, conditions: Available=True Progressing=True/NewReplicationControllerAvailable}
argoproj.io/AnalysisRun:
  - {is: Failed Inconclusive +final, status: {phase: Inconclusive}}
rds.aws.crossplane.io/DBCluster:
  - {is: InProgress Modifying, status: {atProvider: {status: modifying}}, conditions: Ready=True Synced=True}
  - {is: Current, status: {atProvider: {status: backing-up}}, conditions: Ready=True Synced=True}
apiextensions.crossplane.io/CompositeResourceDefinition:
  - {is: Current, conditions: Established=True}
  - {is: InProgress, conditions: Established=True Offered=False}
cluster.x-k8s.io/MachineDeployment:
  - {is: InProgress, says: 3 of 4, spec: {replicas: 3}, status: {phase: Running, replicas: 4, readyReplicas: 3, updatedReplicas: 3}, conditions: Ready=True}
  - {is: InProgress, status: {phase: Running}, conditions: Available=True MachinesReady=False/NotReady}
external-secrets.io/ClusterExternalSecret:
  - {is: InProgress, conditions: Ready=True PartiallyReady=True}
  - {is: Current, conditions: NotReady=True Ready=True}
karpenter.sh/NodePool:
  - {is: Current, conditions: Ready=True NodeRegistrationHealthy=Unknown}
  - {is: InProgress, conditions: Ready=True NodeRegistrationHealthy=False}
operators.coreos.com/ClusterServiceVersion:
  - {is: InProgress InstallReady, status: {phase: InstallReady}}
  - {is: InProgress, status: {phase: Failed, reason: InstallCheckFailed}}
  - {is: Failed InvalidInstallStrategy, status: {phase: Failed, reason: InvalidInstallStrategy}}
kafka.strimzi.io/KafkaConnector:
  - {is: InProgress, says: FAILED, status: {connectorStatus: {tasks: [{state: FAILED}]}}, conditions: Ready=True}
  - {is: Current, spec: {state: paused}, status: {connectorStatus: {connector: {state: PAUSED}}}, conditions: Ready=True}
kibana.k8s.elastic.co/Kibana:
  - {is: Current, spec: {version: 8.2.0}, status: {health: green, version: 8.2.0}}
  - {is: InProgress Updating, spec: {version: 8.2.0}, status: {health: green, version: 8.1.0}}
logstash.k8s.elastic.co/Logstash:
  - {is: InProgress Updating, spec: {version: 8.2.0}, status: {expectedNodes: 1, availableNodes: 1, version: 8.1.0}}
snapshot.storage.k8s.io/VolumeSnapshot:
  - {is: InProgress, status: {boundVolumeSnapshotContentName: a}}
  - {is: InProgress, says: no space, status: {readyToUse: false, error: {message: no space}}}
  - {is: Current, status: {readyToUse: true}}
work.karmada.io/ResourceBinding:
  - {is: Current, status: {aggregatedStatus: [{applied: true, health: Healthy}]}, conditions: FullyApplied=True}
  - {is: Current +assumed, status: {aggregatedStatus: [{applied: true, health: Unknown}]}, conditions: FullyApplied=True}
  - {is: InProgress Unhealthy, status: {aggregatedStatus: [{applied: true, health: Unhealthy}]}, conditions: FullyApplied=True}
  - {is: InProgress NotApplied, status: {aggregatedStatus: [{clusterName: a}]}, conditions: FullyApplied=True}
cluster.x-k8s.io/Machine:
  - {is: Current, status: {phase: Running}, conditions: Ready=True NodeHealthy=True}
  - {is: InProgress NodeConditionsFailed, status: {phase: Running}, conditions: Ready=True NodeHealthy=Unknown/NodeConditionsFailed}
monitoring.coreos.com/ServiceMonitor:
  - {is: Current, status: {bindings: [{name: a, conditions: [{type: Accepted, status: "True", observedGeneration: 2}]}]}}
  - {is: InProgress InvalidConfiguration, status: {bindings: [{name: a, conditions: [{type: Accepted, status: "False", reason: InvalidConfiguration, observedGeneration: 2}]}]}}
cluster.x-k8s.io/MachinePool:
  - {is: Current, status: {phase: Running, deprecated: {v1beta1: {conditions: [{type: Ready, status: "True"}]}}}, conditions: Paused=False}
  - {is: InProgress Updating, status: {phase: Running, deprecated: {v1beta1: {conditions: [{type: Ready, status: "False", reason: Updating}]}}}, conditions: Paused=False}
apps.kruise.io/WorkloadSpread:
  - {is: InProgress NotObserved, status: {observedGeneration: 1}}
  - {is: Current Exists, status: {observedGeneration: 2}}
gateway.networking.k8s.io/GatewayClass:
  - {is: Current, conditions: Accepted=True SupportedVersion=False/UnsupportedVersion}
  - {is: InProgress Pending, conditions: Accepted=Unknown/Pending}
gateway.envoyproxy.io/EnvoyProxy:
  - {is: InProgress InvalidParameters, status: {ancestors: [{conditions: [{type: Accepted, status: "False", reason: InvalidParameters}]}]}}
networking.istio.io/ServiceEntry:
  - {is: InProgress, conditions: istio.io/WaypointBound=False/WaypointIsNotReady}
  - {is: Current, conditions: istio.io/WaypointBound=True@2}
  - {is: InProgress NotObserved, conditions: istio.io/WaypointBound=True@1}
networking.istio.io/WorkloadEntry:
  - {is: InProgress, conditions: Healthy=False}
kafka.strimzi.io/KafkaNodePool:
  - {is: InProgress NoStatus}
  - {is: Current Observed, spec: {replicas: 3}, status: &pool {observedGeneration: 2, replicas: 3, conditions: []}}
  - {is: InProgress Scaling, spec: {replicas: 2}, status: *pool}
cilium.io/CiliumL2AnnouncementPolicy:
  - {is: InProgress, conditions: io.cilium/bad-node-selector=True/error}
  - {is: Current, conditions: io.cilium/bad-node-selector=False/error}
cilium.io/CiliumBGPClusterConfig:
  - {is: Current, conditions: cilium.io/NoMatchingNode=False cilium.io/MissingPeerConfigs=False cilium.io/ConflictingClusterConfig=False}
  - {is: InProgress, conditions: cilium.io/NoMatchingNode=True}
kyverno.io/CleanupPolicy:
  - {is: Current Exists, status: {lastExecutionTime: "2025-01-01T10:00:00Z", conditions: []}}
apiextensions.crossplane.io/CompositionRevision:
  - {is: Current Exists, conditions: Synced=True/ReconcileSuccess}
  - {is: InProgress, conditions: ValidPipeline=False/MissingCapabilities}
