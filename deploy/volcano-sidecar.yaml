# Adds a relay to Volcano's scheduler pod, for clusters that grant pods/exec to no one.
# Set the image, then:
#   kubectl -n volcano-system patch deployment volcano-scheduler --patch-file deploy/volcano-sidecar.yaml
spec:
  template:
    spec:
      shareProcessNamespace: true
      containers:
        - name: schedrift-relay
          image: schedrift:0.1.0
          args:
            - relay
            - --volcano=process:vc-scheduler
            - --web.token-file=/etc/schedrift/relay/token
          # No probes: a slow relay should not make the scheduler's pod unready.
          ports: [{name: schedrift, containerPort: 19685}]
          resources:
            requests: {cpu: 10m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            # The scheduler's own user, as of Volcano 1.12. With an older Volcano, use the exec relay.
            runAsUser: 1000
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: schedrift-relay-token, mountPath: /etc/schedrift/relay, readOnly: true}
      volumes:
        - name: schedrift-relay-token
          # Optional, so that the scheduler still starts after schedrift is uninstalled.
          secret: {secretName: schedrift-relay-token, optional: true}
