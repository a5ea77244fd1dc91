# Run `nixgen push REGISTRY/cluster`, put what it prints in `image` below, and then run
# `kubectl apply -f kubernetes.yaml`.

# Gives each pod a name in DNS, such as train-0.train.
apiVersion: v1
kind: Service
metadata:
  name: train
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    job-name: train
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  completionMode: Indexed
  # The number of nodes. Keep these two and --nnodes equal.
  completions: 2
  parallelism: 2
  # A rank cannot rejoin the others, so one failure ends the job.
  backoffLimit: 0
  template:
    spec:
      subdomain: train
      restartPolicy: Never
      containers:
        - name: train
          image: registry.example.org/cluster:latest
          command:
            - torchrun
            - --nnodes=2
            - --nproc-per-node=2
            - --node-rank=$(JOB_COMPLETION_INDEX)
            - --master-addr=train-0.train
            - --master-port=29500
            - /workspace/train.py
          resources:
            requests:
              cpu: 8
              memory: 16Gi
            limits:
              # Keep this equal to --nproc-per-node.
              nvidia.com/gpu: 2
          volumeMounts:
            - name: shared-memory
              mountPath: /dev/shm
      volumes:
        # NCCL and data loaders need more than the 64 MB that a container gets.
        - name: shared-memory
          emptyDir:
            medium: Memory
