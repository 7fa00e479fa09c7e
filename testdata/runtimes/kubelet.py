"""kubelet.py MANIFEST asks containerd for the pod in a manifest, as the kubelet would, and prints its containers' ids."""
import os
import subprocess
import sys
import uuid

import yaml


def varint(n):
    return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)


def message(*fields):
    """Encodes (number, value) pairs as a protocol buffer."""
    out = b""
    for number, value in fields:
        if isinstance(value, int):
            out += varint(number << 3) + varint(value)
        else:
            value = value.encode() if isinstance(value, str) else value
            out += varint(number << 3 | 2) + varint(len(value)) + value
    return out


def call(method, *fields):
    """Makes a gRPC call, and returns the id that is its answer."""
    body = message(*fields)
    done = subprocess.run(
        ["curl", "-sS", "--noproxy", "*", "--http2-prior-knowledge", "--unix-socket", "/run/containerd/containerd.sock", "-D", "/dev/fd/2",
         "-H", "content-type: application/grpc", "-H", "te: trailers", "--data-binary", "@-", "http://localhost/runtime.v1.RuntimeService/" + method],
        input=b"\0" + len(body).to_bytes(4, "big") + body, capture_output=True)
    if not done.stdout:
        sys.exit(f"{method}: {done.stderr.decode()}")
    return done.stdout[7:].decode()


manifest = yaml.safe_load(open(sys.argv[1]))
metadata, spec = manifest["metadata"], manifest["spec"]
spec = spec.get("template", manifest)["spec"]
uid = str(uuid.uuid4())
NODE, CONTAINER = 2, 1
namespaces = message((1, NODE if spec["hostNetwork"] else 0), (2, NODE if spec.get("hostPID") else CONTAINER))
annotations = [message((1, key), (2, value)) for key, value in metadata.get("annotations", {}).items()]
host_paths = {volume["name"]: volume["hostPath"]["path"] for volume in spec.get("volumes", [])}
for path in host_paths.values():
    os.makedirs(path, exist_ok=True)


def privileged(container):
    return container.get("securityContext", {}).get("privileged", False)


pod = message(
    (1, message((1, metadata["name"]), (2, uid), (3, metadata["namespace"]))), (3, "/tmp"), *[(7, a) for a in annotations],
    (8, message((1, "/kubepods/burstable/pod" + uid), (2, message((1, namespaces), (6, any(map(privileged, spec["containers"]))))))))
sandbox = call("RunPodSandbox", (1, pod))
for container in spec["containers"]:
    mounts = [
        message((1, m["mountPath"]), (2, host_paths[m["name"]]), (3, m.get("readOnly", False)), (5, 2 * (m.get("mountPropagation") == "Bidirectional")))
        for m in container.get("volumeMounts", [])]
    config = message(
        (1, message((1, container["name"]))), (2, message((1, container["image"]))), *[(4, word) for word in container["args"]],
        *[(7, m) for m in mounts], (11, container["name"] + ".log"), (15, message((2, message((2, privileged(container)), (3, namespaces))))))
    started = call("CreateContainer", (1, sandbox), (2, config), (3, pod))
    call("StartContainer", (1, started))
    print(started)
