# One of each kind, as people write them. The live tests give the same file to the real controllers.
apiVersion: v1
kind: Pod
metadata:
  name: notebook
spec:
  initContainers:
    - {name: fetch, image: none, resources: {requests: {cpu: 3}}}
    - {name: proxy, image: none, restartPolicy: Always, resources: {requests: {cpu: 500m}}}
  containers:
    - name: main
      image: none
      resources:
        limits: {cpu: 1, memory: 2Gi, nvidia.com/gpu: 1}  # The limits become its requests.
---
apiVersion: batch/v1
kind: Job
metadata: {name: sweep}
spec:
  parallelism: 8
  completions: 3
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: none, resources: {limits: {nvidia.com/gpu: 1}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: gateway}
spec:
  selector: {matchLabels: {app: gateway}}
  template:
    metadata: {labels: {app: gateway}}
    spec:
      containers: [{name: main, image: none, resources: {requests: {cpu: 0.25}, limits: {cpu: 2}}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: store}
spec:
  replicas: 2
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: store}}
  template:
    metadata: {labels: {app: store}}
    spec:
      containers: [{name: main, image: none, resources: {requests: {memory: 1G}}}]
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: gang}
spec:
  schedulerName: volcano
  queue: default
  minAvailable: 3
  maxRetry: 3
  tasks:
    - name: ps
      replicas: 1
      minAvailable: 1
      template:
        spec:
          containers: [{name: main, image: none, resources: {requests: {cpu: 2}}}]
    - name: worker
      replicas: 2
      minAvailable: 2
      template:
        spec:
          containers: [{name: main, image: none, resources: {limits: {nvidia.com/gpu: 2}}}]
---
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: slices}
spec:
  network: {enableDNSHostnames: false}
  successPolicy: {operator: All}
  replicatedJobs:
    - name: driver
      template:
        spec:
          template:
            spec:
              restartPolicy: Never
              containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]
    - name: workers
      replicas: 2
      template:
        spec:
          parallelism: 2
          completions: 2
          template:
            spec:
              restartPolicy: Never
              containers: [{name: main, image: none, resources: {limits: {nvidia.com/gpu: 1}}}]
---
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata: {name: serving}
spec:
  replicas: 2
  startupPolicy: LeaderCreated
  rolloutStrategy: {type: RollingUpdate, rollingUpdateConfiguration: {maxSurge: 0, maxUnavailable: 1, partition: 0}}
  leaderWorkerTemplate:
    size: 3
    leaderTemplate:
      spec:
        containers: [{name: main, image: none, resources: {requests: {cpu: 2}}}]
    workerTemplate:
      spec:
        containers: [{name: main, image: none, resources: {limits: {nvidia.com/gpu: 1}}}]
---
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata: {name: torch}
spec:
  pytorchReplicaSpecs:
    Master:
      template:
        spec:
          containers: [{name: pytorch, image: none, resources: {requests: {cpu: 1}}}]
    Worker:
      replicas: 3
      template:
        spec:
          containers: [{name: pytorch, image: none, resources: {limits: {cpu: 1, nvidia.com/gpu: 1}}}]
---
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata: {name: ring}
spec:
  mpiReplicaSpecs:
    Launcher:
      template:
        spec:
          containers: [{name: main, image: none, resources: {requests: {cpu: 100m}}}]
    Worker:
      replicas: 2
      template:
        spec:
          containers: [{name: main, image: none, resources: {limits: {nvidia.com/gpu: 2}}}]
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainingRuntime
metadata: {name: torch-distributed}
spec:
  mlPolicy: {numNodes: 1, torch: {}}
  template:
    spec:
      replicatedJobs:
        - name: node
          template:
            metadata:
              labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}
            spec:
              template:
                spec:
                  containers: [{name: node, image: none, resources: {requests: {cpu: 1}}}]
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata: {name: tune}
spec:
  runtimeRef: {kind: TrainingRuntime, name: torch-distributed}
  trainer:
    numNodes: 3
    resourcesPerNode:
      limits: {nvidia.com/gpu: 1}
---
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: actors}
spec:
  enableInTreeAutoscaling: true
  headGroupSpec:
    template:
      spec:
        containers: [{name: head, image: none, resources: {limits: {cpu: 1, memory: 1Gi}}}]
  workerGroupSpecs:
    - groupName: gpu
      replicas: 2
      minReplicas: 1
      maxReplicas: 4
      numOfHosts: 2
      template:
        spec:
          containers: [{name: worker, image: none, resources: {limits: {cpu: 1, nvidia.com/gpu: 1}}}]
---
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: batch}
spec:
  entrypoint: python main.py
  submissionMode: SidecarMode
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    headGroupSpec:
      template:
        spec:
          containers: [{name: head, image: none, resources: {requests: {cpu: 1}}}]
    workerGroupSpecs:
      - groupName: cpu
        replicas: 5
        minReplicas: 0
        maxReplicas: 2
        template:
          spec:
            containers: [{name: worker, image: none, resources: {requests: {cpu: 2}}}]
