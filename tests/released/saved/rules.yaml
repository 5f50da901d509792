version: 1
rules:
  - group: example.com
    kind: Database
    description: it is synced and serving
    current:
      - condition: Synced
      - field: status.mode
        equals: [Primary, Replica]
    failed:
      - condition: Corrupt
      - condition: Licensed=False
    inProgress:
      field: status.pendingMigration
  - group: example.com
    kind: Dashboard
    current: exists
  - apiVersion: example.com/v9
    kind: Queue
    failed: status.conditions.filter(e, e.type == 'Synced').all(e, e.status == 'False')
    current: status.conditions.filter(e, e.type == 'Synced').all(e, e.status == 'True')
  - group: "*.example.org"
    kind: "*"
    current:
      field: '{.status.parts[?(@.name=="main")].size}'
      equals: 3
  - group: ""
    kind: ConfigMap
    current:
      field: data.ready
