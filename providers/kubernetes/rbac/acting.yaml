# What Moorage's account needs to act, as well as the rights for reading. It may delete nothing.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moorage-acting
rules:
  # Cordon, uncordon, and mark a fenced node as out of service.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  # Drain a node, or evict one pod, within the disruption budgets.
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  # Scale.
  - apiGroups: [apps]
    resources: [deployments/scale, statefulsets/scale]
    verbs: [patch]
  # Restart. Whoever may patch a workload may also change what it runs: leave this rule out to do without restarts.
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: moorage-acting
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: moorage-acting
subjects:
  - kind: ServiceAccount
    name: moorage
    namespace: moorage
