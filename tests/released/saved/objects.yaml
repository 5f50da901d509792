apiVersion: example.com/v1
kind: Database
metadata: {name: serving, namespace: shop, generation: 2}
status: {mode: Replica, conditions: [{type: Synced, status: "True"}]}
---
apiVersion: example.com/v1
kind: Database
metadata: {name: recovering, namespace: shop, generation: 2}
status: {mode: Recovery, conditions: [{type: Synced, status: "True"}]}
---
apiVersion: example.com/v1
kind: Database
metadata: {name: corrupt, namespace: shop, generation: 2}
status: {mode: Primary, conditions: [{type: Synced, status: "True"}, {type: corrupt, status: "True"}]}
---
apiVersion: example.com/v1
kind: Database
metadata: {name: unlicensed, namespace: shop, generation: 2}
status: {conditions: [{type: Licensed, status: "False"}]}
---
apiVersion: example.com/v1
kind: Database
metadata: {name: migrating, namespace: shop, generation: 2}
status: {pendingMigration: false, conditions: [{type: Corrupt, status: "True"}]}
---
apiVersion: example.com/v1
kind: Database
metadata: {name: unobserved, namespace: shop, generation: 2}
status: {observedGeneration: 1, mode: Primary, conditions: [{type: Synced, status: "True"}]}
---
apiVersion: example.com/v1
kind: Dashboard
metadata: {name: any, namespace: shop, generation: 2}
status: {conditions: [{type: Ready, status: "False"}]}
---
apiVersion: example.com/v1
kind: Queue
metadata: {name: synced, namespace: shop, generation: 2}
status: {conditions: [{type: Synced, status: "True"}]}
---
apiVersion: example.com/v1
kind: Queue
metadata: {name: refused, namespace: shop, generation: 2}
status: {conditions: [{type: Synced, status: "False"}]}
---
apiVersion: example.com/v1
kind: Queue
metadata: {name: silent, namespace: shop, generation: 2}
status: {conditions: []}
---
apiVersion: example.com/v1
kind: Queue
metadata: {name: new, namespace: shop, generation: 2}
spec: {}
---
apiVersion: parts.example.org/v1
kind: Shelf
metadata: {name: full, namespace: shop, generation: 2}
status: {parts: [{name: spare, size: 1}, {name: main, size: 3}]}
---
apiVersion: parts.example.org/v1
kind: Shelf
metadata: {name: short, namespace: shop, generation: 2}
status: {parts: [{name: spare, size: 3}, {name: main, size: 1}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: filled, namespace: shop, generation: 2}
data: {ready: "no"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: empty, namespace: shop, generation: 2}
data: {}
---
apiVersion: example.com/v1
kind: Database
metadata: {name: skipped, namespace: shop, annotations: {rollout-watch.io/skip: "true"}}
