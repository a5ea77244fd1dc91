"""Kubernetes' API server and job controller, with no nodes and a network of their own."""

import json
import os
import re
import subprocess
from typing import NamedTuple

from support.tools import conda_programs

# Everything that this starts ends with it, as it is the first process of its namespace.
APPLY = """
    ip link set lo up
    openssl genrsa -out accounts.key 2048
    echo "$TOKEN,tests,tests,system:masters" >tokens.csv
    etcd --data-dir=etcd >etcd.log 2>&1 &
    kube-apiserver --etcd-servers=http://127.0.0.1:2379 --bind-address=127.0.0.1 \\
      --advertise-address=192.0.2.1 --endpoint-reconciler-type=none --cert-dir=. \\
      --service-cluster-ip-range=198.51.100.0/24 --token-auth-file=tokens.csv \\
      --service-account-issuer=tests --service-account-key-file=accounts.key \\
      --service-account-signing-key-file=accounts.key >server.log 2>&1 &
    {
      kubectl config set-cluster tests --server=https://127.0.0.1:6443 \\
        --certificate-authority=apiserver.crt --tls-server-name=kubernetes
      kubectl config set-credentials tests --token="$TOKEN"
      kubectl config set-context tests --cluster=tests --user=tests
      kubectl config use-context tests
      until kubectl get --raw=/readyz; do sleep 1; done
      kube-controller-manager --kubeconfig="$KUBECONFIG" --secure-port=0 --leader-elect=false \\
        --controllers=job-controller,serviceaccount-controller >controller.log 2>&1 &
      until kubectl get serviceaccount default; do sleep 1; done
      kubectl apply --validate=strict --warnings-as-errors --filename="$0"
      wanted=$(kubectl get jobs --output='jsonpath={.items[0].spec.completions}')
      until [ "$(kubectl get pods --output=name | wc -l)" = "$wanted" ]; do sleep 1; done
    } >&2
    kubectl get pods,services --output=json
"""


class Pod(NamedTuple):
    name_in_dns: str
    command: list[str]


def pods_for(file, folder):
    """Applies a file with one Job and its headless Service. Returns the pods in order."""
    programs = conda_programs("kubernetes-server", "kubernetes-client", "etcd")
    variables = {
        "PATH": f"{programs}:{os.environ['PATH']}",
        "HOME": folder,
        "KUBECONFIG": folder / "kubeconfig",
        "TOKEN": "tests",
    }
    alone = ("unshare", "--net", "--pid", "--fork", "--kill-child")
    result = subprocess.run(
        ["timeout", "--signal=KILL", "300", *alone, "sh", "-ec", APPLY, file],
        cwd=folder,
        env=variables,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    items = json.loads(result.stdout)["items"]
    services = {one["metadata"]["name"]: one["spec"] for one in items if one["kind"] == "Service"}
    return sorted(_pod(one, services) for one in items if one["kind"] == "Pod")


def _pod(pod, services):
    """What the cluster's DNS and a kubelet would make of it."""
    spec, metadata = pod["spec"], pod["metadata"]
    service = services[spec["subdomain"]]
    assert service["clusterIP"] == "None"
    assert service["selector"].items() <= metadata["labels"].items()

    def value_of(variable):
        path = variable["valueFrom"]["fieldRef"]["fieldPath"]
        kind, key = re.fullmatch(r"metadata\.(\w+)\['(.*)'\]", path).groups()
        return metadata[kind][key]

    (container,) = spec["containers"]
    values = {variable["name"]: value_of(variable) for variable in container["env"]}
    command = [re.sub(r"\$\((\w+)\)", lambda m: values[m[1]], w) for w in container["command"]]
    return Pod(f"{spec['hostname']}.{spec['subdomain']}", command)
