# A job that loads data only once it is safe to. Put in your own images, address and Secret.
apiVersion: batch/v1
kind: Job
metadata:
  name: load-data
spec:
  # Each new pod with a wrong password costs one of the four logins that Picodata allows.
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      initContainers:
        - name: wait
          image: registry.example.org/shardwatch
          args: [wait, "postgres://monitor@shop-0.shop:4327", --password-file=/etc/shardwatch/shop, --timeout=10m]
          volumeMounts:
            - {name: passwords, mountPath: /etc/shardwatch, readOnly: true}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      containers:
        - name: load
          image: registry.example.org/your-loader
      volumes:
        - name: passwords
          secret: {secretName: shardwatch-passwords}
