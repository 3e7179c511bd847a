# Adds a relay to Volcano's scheduler pod, for clusters that grant pods/exec to no one.
# docs/install.md says how to apply it.
spec:
  template:
    spec:
      shareProcessNamespace: true
      # Volcano's container stays the first, which `kubectl logs` and `kubectl exec` pick.
      $setElementOrder/containers: [{name: volcano-scheduler}, {name: schedrift-relay}]
      containers:
        - name: schedrift-relay
          image: schedrift:0.2.0
          # A container that has ended makes its pod unready, so a shell starts the relay again.
          command:
            - sh
            - -c
            - trap 'kill $!; wait; exit' TERM; while :; do schedrift "$@" & wait; sleep 5 & wait; done
            - sh
          args:
            - relay
            - --volcano=process:vc-scheduler
            - --web.listen-address=:19685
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
          secret: {secretName: schedrift-relay-auth, optional: true}
