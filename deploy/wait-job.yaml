# A job that loads data only once it is safe to. Put in your own images, address and Secret.
apiVersion: batch/v1
kind: Job
metadata:
  name: load-data
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      securityContext: {fsGroup: 65532}
      initContainers:
        - name: wait
          image: registry.example.org/shardwatch
          # For Picodata without HTTPS, add --allow-plain-http if its password may cross this network in clear.
          args: [wait, "postgres://monitor@shop-0.shop:4327", --password-file=/etc/shardwatch/shop, --timeout=10m]
          volumeMounts:
            - {name: passwords, mountPath: /etc/shardwatch, readOnly: true}
            - {name: state, mountPath: /var/lib/shardwatch}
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
        - name: state
          persistentVolumeClaim: {claimName: load-data-state}
---
# It remembers a refused password, so that runs of the job cannot add up to a locked user.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: load-data-state
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
