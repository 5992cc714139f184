# A pod whose node, myapp, is recorded by a sidecar. It needs Kubernetes 1.29 or later.
# Replace both images; the recorder's needs nothing but beamheap, such as the static executable.
#
#     kubectl logs myapp -c beamheap
#     kubectl exec myapp -c beamheap -- beamheap why /recording/myapp
apiVersion: v1
kind: Pod
metadata:
  name: myapp
spec:
  shareProcessNamespace: true
  containers:
    - name: myapp
      image: registry.example/myapp
      resources:
        limits:
          memory: 2Gi
  initContainers:
    - name: beamheap
      image: registry.example/beamheap
      # This makes it a sidecar, which starts before the node and is stopped after it.
      restartPolicy: Always
      command: [beamheap, watch, myapp, --follow, --out, /recording/myapp, --quota, 2G]
      securityContext:
        # Added capabilities have no effect for any other user.
        runAsUser: 0
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
          add: [SYS_PTRACE, DAC_READ_SEARCH]
      # Saves count against this limit, and not the node's. A CPU limit would lengthen its pauses.
      resources:
        requests:
          cpu: 20m
          memory: 64Mi
        limits:
          memory: 512Mi
      volumeMounts:
        - name: recording
          mountPath: /recording
  volumes:
    # It outlives the containers. To outlive the pod, use a persistent volume.
    - name: recording
      emptyDir:
        sizeLimit: 4Gi
