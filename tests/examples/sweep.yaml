apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: sweep
spec:
  queue: default
  tasks:
    - name: worker
      replicas: 3
      template:
        spec:
          containers:
            - name: main
              image: sweep
              resources:
                limits: {nvidia.com/gpu: 2}
