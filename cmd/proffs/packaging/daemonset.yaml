# proffs on every node of a Kubernetes cluster. Each node gets the files in /run/proffs/prof, and keeps its past and
# its sessions in /var/lib/proffs. The namespace must allow privileged pods.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: proffs
  namespace: kube-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: proffs
  template:
    metadata:
      labels:
        app.kubernetes.io/name: proffs
    spec:
      # To see every process, and through process 1 the runtime's files.
      hostPID: true
      # So that an export has the node's host name.
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      # It never talks to the API server.
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: proffs
          # Build it from Containerfile, push it, and put its name here.
          image: localhost/proffs:latest
          imagePullPolicy: IfNotPresent
          args: [mount, --foreground, /run/proffs/prof]
          securityContext:
            # A Bidirectional mount needs this. It also keeps the container in the node's cgroup namespace.
            privileged: true
          resources:
            requests: {cpu: 50m, memory: 256Mi}
            # At least 1.25 times the setting memory.
            limits: {memory: 512Mi}
          volumeMounts:
            # The mount is a level down, so that one left by a crash cannot keep the pod from starting.
            - {name: mount, mountPath: /run/proffs, mountPropagation: Bidirectional}
            - {name: state, mountPath: /var/lib/proffs}
            # With cgroup version 1, a container's own mounts show only its own cgroups.
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
      volumes:
        - name: mount
          hostPath: {path: /run/proffs, type: DirectoryOrCreate}
        - name: state
          hostPath: {path: /var/lib/proffs, type: DirectoryOrCreate}
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
