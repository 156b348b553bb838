{{- $values := .Values -}}
apiVersion: apps/v1
kind: Deployment
{{ include "axle-agent.metadata" . }}
spec:
  # Two agents with one identity would keep ending each other's stream.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "axle-agent.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "axle-agent.labels" . | fromYaml) $values.podLabels | toYaml | nindent 8 }}
      {{- with $values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: axle-agent
      enableServiceLinks: false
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
      containers:
        - name: agent
          {{- with $values.image }}
          image: "{{ .registry }}/{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end }}"
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args:
            - {{ required "set hub.address to the HOST:PORT of the hub's gateway" $values.hub.address | printf "--hub=%s" | quote }}
            - --token-file=/etc/axle/join/token
            - --namespace={{ .Release.Namespace }}
            - --metrics-bind-address=:8080
            - --health-probe-bind-address=:8081
            - --log-level={{ $values.log.level }}
            - --log-format={{ $values.log.format }}
            {{- range $values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with $values.extraEnv }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: probes, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            timeoutSeconds: 5
            failureThreshold: 6
          # Ready means connected to the hub.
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
            - {name: join, mountPath: /etc/axle/join, readOnly: true}
      volumes:
        - name: join
          secret:
            secretName: {{ $values.hub.existingSecret | default "axle-agent" | quote }}
            # An agent that has joined needs no token.
            optional: true
