# Undoes volcano-sidecar.yaml.
spec:
  template:
    spec:
      shareProcessNamespace: null
      containers: [{name: schedrift-relay, $patch: delete}]
      volumes: [{name: schedrift-relay-token, $patch: delete}]
