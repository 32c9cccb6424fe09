apiVersion: v1
kind: Namespace
metadata:
  name: earmark
  labels:
    pod-security.kubernetes.io/enforce: baseline
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: earmark
  namespace: earmark
---
# The policy earmark-limits narrows these writes further than a role can.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: earmark
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  # To lift a pod's gate, and to delete one whose eviction is blocked or too slow.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch, delete]
  - apiGroups: [""]
    resources: [pods/eviction, resourcequotas]
    verbs: [create]
  - apiGroups: [""]
    resources: [resourcequotas]
    resourceNames: [earmark]
    verbs: [list, watch, update, delete]
  # To wake the workloads that wait for a slot.
  - apiGroups: [apps]
    resources: [replicasets, statefulsets]
    verbs: [list, watch, patch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch, patch]
  # The policy earmark lets whoever has the verb `ration` lift gates and make holds.
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    resourceNames: [earmark]
    verbs: [list, watch, ration]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [earmark]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: earmark
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: earmark}
subjects:
  - {kind: ServiceAccount, name: earmark, namespace: earmark}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: earmark-holds
  namespace: earmark
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: earmark-holds
  namespace: earmark
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: earmark-holds}
subjects:
  - {kind: ServiceAccount, name: earmark, namespace: earmark}
