"""A real Kubernetes 1.34 control plane on loopback (Linux x86_64; needs micromamba and openssl).

etcd, kube-apiserver (TLS, RBAC), kube-controller-manager and kube-scheduler are the real programs. The kubelets and
Cinder's CSI attacher are stand-ins: no container runs, and nothing listens on a pod's address.

    python -m tests.labs.kubernetes up [--nodes N] [--port P] [--cloud CLOUDS_YAML]   prints the admin's kubeconfig
    python -m tests.labs.kubernetes seed [--volume CINDER_ID]   the namespace shop: web, agent, flaky and perhaps db
    python -m tests.labs.kubernetes fill --nodes N --pods N     bare objects for benchmarks; stops the controllers
    python -m tests.labs.kubernetes kubectl ARG...
    python -m tests.labs.kubernetes stop PART | start PART      etcd, apiserver, controllers, scheduler, attacher,
    python -m tests.labs.kubernetes down                        or kubelet-N

The API server is 127.0.0.1:P, etcd P+1 and P+2, and node-N's kubelet 127.0.1.N:P+3. With the OpenStack lab's
clouds.yaml, node-N is the server with the address 127.0.1.N: its kubelet runs only while that server is ACTIVE, and
volumes are really attached through Nova. A silent node is not ready after 12 s, not Kubernetes's 50; every other timer
is the default. Each process ends by itself after two hours.

KUBERNETES_LAB_DIR    the state of a lab started by hand (default: $TMPDIR/kubernetes-lab)
KUBERNETES_LAB_TOOLS  a conda environment that already holds the programs
"""
