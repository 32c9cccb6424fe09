apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: earmark
# The highest that any but the system's own classes may have.
value: 1000000000
description: Pods that run on a reservation of earmark.
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: earmark-hold
# A hold keeps lower priorities off its room, and a tenant's pod passes it by.
value: 999999999
preemptionPolicy: Never
description: Pods that never run, by which earmark keeps cleared room free.
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: earmark-server
value: 999999998
description: earmark's server, which must find room even on a full cluster.
