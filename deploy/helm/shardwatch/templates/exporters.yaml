{{- $name := include "shardwatch.name" . }}
{{- range $group, $clusters := include "shardwatch.groups" . | fromJson }}
{{- /* JSON is YAML too, and unlike toYaml it never folds a long line, which the config's reader refuses. */}}
{{- $config := dict "clusters" $clusters "checks" $.Values.checks | toPrettyJson }}
{{- $component := printf "app.kubernetes.io/component: %q" $group }}
{{- $selector := list (include "shardwatch.selector" $) $component | join "\n" }}
{{- $labels := list (include "shardwatch.labels" $) $component | join "\n" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-{{ $group }}
  labels: {{- $labels | nindent 4 }}
data:
  shardwatch.yml: | {{- $config | nindent 4 }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}-{{ $group }}
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: {{ $.Values.replicas }}
  serviceName: {{ $name }}-{{ $group }}
  podManagementPolicy: Parallel
  # In an upgrade, the next pod stays until Prometheus has had time to find the last one again.
  minReadySeconds: 15
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
      annotations: {{- merge (dict "checksum/config" (sha256sum $config)) $.Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      imagePullSecrets: {{ toJson $.Values.image.pullSecrets }}
      nodeSelector: {{ toJson $.Values.nodeSelector }}
      tolerations: {{ toJson $.Values.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- $selector | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: shardwatch
          {{- $repository := required "set image.repository to where you pushed the image" $.Values.image.repository }}
          image: {{ printf "%s:%s" $repository ($.Values.image.tag | default $.Chart.AppVersion) | quote }}
          {{- $service := printf "http://%s-%s.%s.svc:10301" $name $group $.Release.Namespace }}
          args:
            - serve
            - --config.file=/etc/shardwatch/shardwatch.yml
            - --web.listen-address=:10301
            - {{ print "--web.external-url=" (get $.Values.externalUrls $group | default $service) | quote }}
            - --log.format=json
          ports:
            - {name: http, containerPort: 10301}
          # Neither depends on a database being up: an outage must not take its own alarm away.
          livenessProbe:
            httpGet: {path: /-/healthy, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /-/ready, port: http}
            timeoutSeconds: 5
            periodSeconds: 5
          resources: {{ toJson $.Values.resources }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/shardwatch, readOnly: true}
            - {name: state, mountPath: /var/lib/shardwatch}
      volumes:
        # One folder, so that a relative path in the config names a key of the Secret.
        - name: config
          projected:
            sources:
              - configMap: {name: {{ $name }}-{{ $group }}}
              {{- if or $.Values.secret.existing $.Values.secret.files }}
              - secret: {name: {{ $.Values.secret.existing | default $name | quote }}}
              {{- end }}
  {{- if $.Values.state.persistent }}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: {{ quote $.Values.state.size }}}
        {{- with $.Values.state.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
  {{- else }}
        - {name: state, emptyDir: {}}
  {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-{{ $group }}
  labels: {{- $labels | nindent 4 }}
spec:
  selector: {{- $selector | nindent 4 }}
  ports:
    - {name: http, port: 10301, targetPort: http}
{{- if gt (int $.Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}-{{ $group }}
  labels: {{- $labels | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- $selector | nindent 6 }}
{{- end }}
{{- end }}
