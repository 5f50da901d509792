example.com/Silent:
  - {is: InProgress NoStatus}
  - {is: InProgress NoStatus, status: {observedGeneration: 0, detail: {url: ""}}}
  - {is: InProgress NoConditions, status: {observedGeneration: 2, conditions: []}}
  - {is: Current NotUnderstood +assumed, status: {url: "https://example.com"}}
  - {is: Current +assumed, status: {phase: Purple}}
  - {is: Current +assumed, conditions: Purple=True}
example.com/Generations:
  - {is: InProgress NotObserved, status: {observedGeneration: 1}, conditions: Ready=True}
  - {is: InProgress NotObserved, status: {observedGeneration: "1"}, conditions: Ready=True}
  - {is: InProgress NotObserved, status: {observedGeneration: -1}}
  - {is: InProgress NotObserved, status: {lastReconciledGeneration: 1, phase: Ready}}
  - {is: InProgress NotObserved, conditions: Ready=True@1}
  - {is: InProgress NotObserved, conditions: Ready=True Synced=True@1}
  - {is: InProgress NotObserved, conditions: Stalled=True@1}
  - {is: InProgress NotObserved, status: {observedGeneration: 1, phase: Failed}}
  - {is: InProgress FetchFailed, status: {observedGeneration: 1}, conditions: Ready=False/FetchFailed@2}
  - {is: Current, status: {observedGeneration: 5f7d9c}, conditions: Ready=True}
  - {is: Current, status: {observedGeneration: 0}, conditions: Ready=True}
  - {is: Current, conditions: Ready=True@2 Released=True@1}
example.com/Conditions:
  - {is: Current Ready, says: Ready=True, conditions: Ready=True Degraded=False Progressing=False}
  - {is: Current, conditions: Available=True Progressing=True/NewReplicaSetAvailable}
  - {is: Current, conditions: Ready=True Active=False/Idle Warning=True ContinuousArchiving=True}
  - {is: Current, conditions: Configured=True Deployed=True BackupReady=False/NotConfigured}
  - {is: Current, conditions: ScalingActive=True}
  - {is: Current, conditions: Pending=True Ready=True Pending=True Ready=True}
  - {is: Current, status: {conditions: {Ready: {status: "True"}}}}
  - {is: Current, status: {operandConditions: [{type: Available, status: "True"}, {type: Degraded, status: "False"}]}}
  - {is: InProgress Invalid, conditions: Ready=False/Invalid}
  - {is: InProgress, conditions: Ready=Unknown}
  - {is: InProgress, says: Degraded=True, conditions: Ready=True Degraded=True}
  - {is: InProgress, says: Reconciling=True, conditions: Ready=True Reconciling=True}
  - {is: InProgress, says: Synced=False, conditions: Ready=True Synced=False}
  - {is: InProgress, conditions: Ready=True Migration=False/ApplyFailed}
  - {is: InProgress, conditions: Available=True Progressing=False/RolloutFailed}
  - {is: InProgress, conditions: Configured=True Deployed=False}
  - {is: InProgress, conditions: NotReady=True}
  - {is: InProgress, conditions: PartiallyReady=True}
  - {is: InProgress, conditions: Initialized=True}
  - {is: InProgress, conditions: Synced=True/ReconcileSuccess}
  - {is: InProgress, conditions: Running=True/Reconciling}
  - {is: InProgress, conditions: Ready=True Failed=True}
  - {is: Failed, conditions: Ready=False Stalled=True}
  - {is: Failed, conditions: Failed=True}
  - {is: Failed, conditions: Succeeded=False/TaskTimeout}
  - {is: Failed, conditions: Available=True Progressing=False/ProgressDeadlineExceeded}
  - is: InProgress
    says: "at TIME: RequestID: ID"
    status: {conditions: [{type: Ready, status: "False", message: "at 2025-01-01T10:00:00Z: RequestID: 4f1c2d3e-77"}]}
example.com/Words:
  - {is: Current Running, says: status.phase is Running, status: {phase: Running}}
  - {is: Current, status: {state: UP_TO_DATE}}
  - {is: Current, status: {health: green, lastBackup: {state: Failed}}}
  - {is: Current, status: Ready}
  - {is: Current +assumed, status: {state: Created}}
  - {is: InProgress Frobnicating, status: {phase: Frobnicating}}
  - {is: InProgress NotReady, status: {state: not ready}}
  - {is: InProgress, status: {state: Unhealthy}}
  - {is: InProgress, status: {phase: Upgrade}}
  - {is: InProgress, status: {phase: "", url: x}}
  - {is: InProgress Error, says: no such bucket, status: {phase: Error, message: no such bucket}}
  - {is: InProgress, says: status.health is red, status: {phase: Ready, health: red}}
  - {is: InProgress, status: {phase: Failed}, conditions: Ready=True}
  - {is: InProgress Paused, status: {phase: Suspended}}
  - {is: InProgress Paused, spec: {suspend: true}, status: {observedGeneration: 1}, conditions: Ready=True}
  - {is: Current, spec: {suspend: true}, conditions: Ready=True}
  - {is: Failed, status: {phase: Failed}}
example.com/Flags:
  - {is: Current, status: {ready: true}}
  - {is: Current, status: {readyToUse: "True", error: "", lastError: gone now}}
  - {is: InProgress, status: {healthy: false}}
  - {is: InProgress, status: {ready: "false"}}
  - {is: InProgress, status: {ready: true, upgradeInProgress: true}}
  - {is: InProgress Error, says: a; b, status: {ready: true, errors: [a, {message: b}]}}
  - {is: InProgress Error, status: {failureMessage: out of quota}}
  - {is: InProgress, status: {message: cannot reach the server}}
example.com/Counters:
  - {is: Current, spec: {replicas: 2}, status: {replicas: 2, readyReplicas: 2}}
  - {is: Current, status: {ready: 3/3}}
  - {is: Current +assumed, status: {replicas: 0, readyReplicas: 0}}
  - {is: InProgress, says: 2 of 3, spec: {replicas: 3}, status: {replicas: 2, readyReplicas: 2}, conditions: Ready=True}
  - {is: InProgress Updating, spec: {replicas: 2}, status: {readyReplicas: 2, updatedReplicas: 1}}
  - {is: InProgress, spec: {replicas: 2}, status: {replicas: 2}}
  - {is: InProgress, status: {expectedNodes: 2}}
  - {is: InProgress, status: {expectedMachines: 3, currentHealthy: 1}}
  - {is: InProgress, status: {phase: Running, unavailableReplicas: 1}}
  - {is: InProgress, status: {ready: 1/3}}
example.com/Parts:
  - {is: Current, status: {applicationState: {state: RUNNING}}}
  - {is: Current, status: {atProvider: {status: stopped}}, conditions: Ready=True}
  - {is: InProgress, says: "status.members[].state is Failed", status: {phase: Running, members: [{state: Running}, {state: Failed}]}}
  - {is: InProgress, status: {racks: {a: {members: 3, readyMembers: 2}}}}
  - {is: InProgress, status: {ingress: [{conditions: [{type: Admitted, status: "False"}]}]}}
example.com/TrainingJob:
  - {is: InProgress Running, status: {phase: Running}}
  - {is: InProgress, conditions: Created=True Running=True}
  - {is: Current Succeeded +final, conditions: Created=True Running=False Succeeded=True}
  - {is: Failed +final, status: {phase: Failed}}
