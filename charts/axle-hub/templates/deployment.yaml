{{- $values := .Values -}}
apiVersion: apps/v1
kind: Deployment
{{ include "axle-hub.metadata" (dict "root" . "name" "axle-hub") }}
spec:
  replicas: {{ $values.replicas }}
  strategy:
    # A standby is Ready too, so a new replica can be awaited before an old one goes.
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "axle-hub.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "axle-hub.labels" . | fromYaml) $values.podLabels | toYaml | nindent 8 }}
      {{- with $values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: axle
      enableServiceLinks: false
      # Longer than the 30 seconds that the controllers get to stop, so that the lease is handed over.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        {{- with $values.runAsUser }}
        runAsUser: {{ int64 . }}
        runAsGroup: {{ int64 . }}
        {{- end }}
        seccompProfile: {type: RuntimeDefault}
      {{- range $field, $value := pick $values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      {{- if not $values.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
            - weight: 100
              podAffinityTerm:
                topologyKey: {{ . }}
                labelSelector:
                  matchLabels: {{- include "axle-hub.selector" $ | nindent 20 }}
            {{- end }}
      {{- end }}
      containers:
        - name: hub
          {{- with $values.image }}
          image: "{{ .registry }}/{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end }}"
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args:
            - hub
            - --namespace={{ .Release.Namespace }}
            - --leader-elect
            - --gateway-bind-address=:7443
            - --metrics-bind-address=:8080
            - --health-probe-bind-address=:8081
            - --unseal={{ $values.sealing.enabled }}
            {{- if $values.sealing.enabled }}
            - --sealing-cert-bind-address=:8082
            - --sealing-key-renew-period={{ $values.sealing.keyRenewPeriod }}
            {{- end }}
            {{- if $values.webhook.enabled }}
            - --webhook-bind-address=:8083
            {{- end }}
            - --manage-xrd-roles={{ $values.rbac.manageRoles }}
            - --provider-roles={{ $values.rbac.manageRoles }}
            {{- with $values.packages.namespace }}
            - --package-namespace={{ . }}
            {{- end }}
            {{- with $values.packages.registry }}
            - {{ printf "--package-registry=%s" . | quote }}
            {{- end }}
            {{- if $values.packages.caConfigMap }}
            - --package-ca-file=/etc/axle/package-ca/ca.crt
            {{- end }}
            - --log-level={{ $values.log.level }}
            - --log-format={{ $values.log.format }}
            {{- range $values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with $values.extraEnv }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: gateway, containerPort: 7443}
            - {name: metrics, containerPort: 8080}
            - {name: probes, containerPort: 8081}
            {{- if $values.sealing.enabled }}
            - {name: certificate, containerPort: 8082}
            {{- end }}
            {{- if $values.webhook.enabled }}
            - {name: webhook, containerPort: 8083}
            {{- end }}
          # The probes answer only once the CRDs are installed.
          startupProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{- toYaml $values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if $values.packages.caConfigMap }}
            - {name: package-ca, mountPath: /etc/axle/package-ca, readOnly: true}
            {{- end }}
            {{- with $values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- with $values.packages.caConfigMap }}
        - {name: package-ca, configMap: {name: {{ quote . }}}}
        {{- end }}
        {{- with $values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- if $values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "axle-hub.metadata" (dict "root" . "name" "axle-hub") }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "axle-hub.selector" . | nindent 6 }}
{{- end }}
