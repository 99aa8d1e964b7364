# An account for Moorage, and what it needs to read. It never reads a Secret or a ConfigMap.
apiVersion: v1
kind: Namespace
metadata:
  name: moorage
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: moorage
  namespace: moorage
automountServiceAccountToken: false
---
# Kubernetes puts a token here that does not expire. Deleting this Secret revokes it.
apiVersion: v1
kind: Secret
metadata:
  name: moorage-token
  namespace: moorage
  annotations:
    kubernetes.io/service-account.name: moorage
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moorage-reading
rules:
  - apiGroups: [""]
    resources: [nodes, namespaces, pods, services, persistentvolumes, persistentvolumeclaims]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets, daemonsets]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [get, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get, list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [get, list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [get, list, watch]
  # Leave this rule out to keep pods' logs from the console.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: moorage-reading
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: moorage-reading
subjects:
  - kind: ServiceAccount
    name: moorage
    namespace: moorage
