# Prometheus rules. The hub's chart has a generated copy: run `go generate ./dashboards` after a change.
groups:
  - name: axle
    rules:
      - alert: AxleHubHasNoLeader
        expr: absent(axle_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No replica of the hub leads, so nothing is delivered and the other alerts are blind."
          runbook_url: https://github.com/axle-hub/axle/blob/main/docs/runbooks.md#axlehubhasnoleader
      - alert: AxleSpokeUnreachable
        expr: max by (environment, spoke) (axle_spoke_reachable) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The hub cannot reach spoke {{ $labels.spoke }}."
          runbook_url: https://github.com/axle-hub/axle/blob/main/docs/runbooks.md#axlespokeunreachable
      # Only a spoke that an agent has joined has a certificate. An unreachable one has its own alert.
      - alert: AxleAgentSilent
        expr: |
          max by (environment, spoke) (axle_spoke_agent_connected) == 0
          and on (spoke) axle_gateway_agent_certificate_expiry_timestamp_seconds
          and on (spoke) axle_spoke_reachable == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The agent of spoke {{ $labels.spoke }} is silent."
          runbook_url: https://github.com/axle-hub/axle/blob/main/docs/runbooks.md#axleagentsilent
      # This and the next go by the age of one condition. Many short spells in a row are no cause for alarm.
      - alert: AxleDriftLasting
        expr: max by (environment, spoke) (axle_drift_longest_seconds) > 15 * 60
        labels: {severity: warning}
        annotations:
          summary: "A resource on spoke {{ $labels.spoke }} has differed from its manifest for {{ $value | humanizeDuration }}."
          runbook_url: https://github.com/axle-hub/axle/blob/main/docs/runbooks.md#axledriftlasting
      - alert: AxleClaimUnhealthy
        expr: max by (environment, kind) (axle_claim_longest_unhealthy_seconds) > 15 * 60
        labels: {severity: warning}
        annotations:
          summary: "A claim of kind {{ $labels.kind }} has not been Healthy for {{ $value | humanizeDuration }}."
          runbook_url: https://github.com/axle-hub/axle/blob/main/docs/runbooks.md#axleclaimunhealthy
      - alert: AxleRolloutUndone
        expr: sum by (environment) (axle_rollouts{phase=~"undoing|undone"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A change was undone for {{ $value }} claim(s)."
          runbook_url: https://github.com/axle-hub/axle/blob/main/docs/runbooks.md#axlerolloutundone
      - alert: AxleRenderHeld
        expr: sum by (environment) (axle_renders_held) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The render of {{ $value }} composite(s) has turned empty, and is held."
          runbook_url: https://github.com/axle-hub/axle/blob/main/docs/runbooks.md#axlerenderheld
      - alert: AxleResourceRetained
        expr: sum by (environment, state) (axle_retained_resources) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} resource(s) with data are retained, and {{ $labels.state }}."
          runbook_url: https://github.com/axle-hub/axle/blob/main/docs/runbooks.md#axleresourceretained
      - alert: AxleSourceFailing
        expr: sum by (environment) (axle_sources{state="failing"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} Source(s) cannot fetch, build or apply."
          runbook_url: https://github.com/axle-hub/axle/blob/main/docs/runbooks.md#axlesourcefailing
      - alert: AxleSourceWaiting
        expr: sum by (environment, state) (axle_sources{state=~"progressing|unconfirmed"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} Source(s) have been {{ $labels.state }} for half an hour."
          runbook_url: https://github.com/axle-hub/axle/blob/main/docs/runbooks.md#axlesourcewaiting
      - alert: AxleUnsealingFailing
        expr: max(axle_sealed_secrets_failing) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} SealedSecret(s) cannot be unsealed."
          runbook_url: https://github.com/axle-hub/axle/blob/main/docs/runbooks.md#axleunsealingfailing
      - alert: AxleCertificateExpiring
        expr: |
          (
            label_replace(max by (spoke) (axle_gateway_agent_certificate_expiry_timestamp_seconds), "certificate", "agent", "", "")
            or label_replace(max(axle_gateway_ca_expiry_timestamp_seconds), "certificate", "CA", "", "")
            or label_replace(max(axle_sealing_certificate_expiry_timestamp_seconds > 0), "certificate", "sealing", "", "")
          ) - time() < 14 * 24 * 60 * 60
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.certificate }} certificate{{ with $labels.spoke }} of spoke {{ . }}{{ end }} has less than 14 days left."
          runbook_url: https://github.com/axle-hub/axle/blob/main/docs/runbooks.md#axlecertificateexpiring
