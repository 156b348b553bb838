# For `promtool test rules`. Samples are a minute apart, from time zero.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: "AxleHubHasNoLeader: a failover is quiet, and a standby alone is not"
    interval: 1m
    input_series:
      - {series: 'axle_leader{instance="a"}', values: 1x4 stale}
      - {series: 'axle_leader{instance="b"}', values: 0x6 1x9 0x20}
    alert_rule_test:
      - {alertname: AxleHubHasNoLeader, eval_time: 4m, exp_alerts: []}
      - {alertname: AxleHubHasNoLeader, eval_time: 6m, exp_alerts: []}
      - {alertname: AxleHubHasNoLeader, eval_time: 16m, exp_alerts: []}
      - {alertname: AxleHubHasNoLeader, eval_time: 20m, exp_alerts: []}
      - alertname: AxleHubHasNoLeader
        eval_time: 23m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica of the hub leads, so nothing is delivered and the other alerts are blind.
              runbook_url: https://github.com/axle-hub/axle/blob/main/docs/runbooks.md#axlehubhasnoleader

  - name: "AxleSpokeUnreachable: a short outage is quiet"
    interval: 1m
    input_series:
      - {series: 'axle_spoke_reachable{environment="prod", spoke="eu"}', values: 1 0x9 1x9}
      - {series: 'axle_spoke_reachable{environment="prod", spoke="us"}', values: 1x3 0x3 1x12}
    alert_rule_test:
      - {alertname: AxleSpokeUnreachable, eval_time: 5m, exp_alerts: []}
      - {alertname: AxleSpokeUnreachable, eval_time: 12m, exp_alerts: []}
      - alertname: AxleSpokeUnreachable
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, environment: prod, spoke: eu}
            exp_annotations:
              summary: The hub cannot reach spoke eu.
              runbook_url: https://github.com/axle-hub/axle/blob/main/docs/runbooks.md#axlespokeunreachable

  - name: "AxleAgentSilent: a spoke that never had an agent, or is unreachable, is quiet"
    interval: 1m
    input_series:
      - {series: 'axle_spoke_agent_connected{environment="prod", spoke="eu"}', values: 1 0x14 1x5}
      - {series: 'axle_spoke_agent_connected{environment="prod", spoke="alone"}', values: 0x20}
      - {series: 'axle_spoke_agent_connected{environment="prod", spoke="down"}', values: 0x20}
      - {series: 'axle_spoke_reachable{environment="prod", spoke="eu"}', values: 1x20}
      - {series: 'axle_spoke_reachable{environment="prod", spoke="alone"}', values: 1x20}
      - {series: 'axle_spoke_reachable{environment="prod", spoke="down"}', values: 0x20}
      - {series: 'axle_gateway_agent_certificate_expiry_timestamp_seconds{spoke="eu"}', values: 7776000x20}
      - {series: 'axle_gateway_agent_certificate_expiry_timestamp_seconds{spoke="down"}', values: 7776000x20}
    alert_rule_test:
      - {alertname: AxleAgentSilent, eval_time: 10m, exp_alerts: []}
      - {alertname: AxleAgentSilent, eval_time: 17m, exp_alerts: []}
      - alertname: AxleAgentSilent
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, environment: prod, spoke: eu}
            exp_annotations:
              summary: The agent of spoke eu is silent.
              runbook_url: https://github.com/axle-hub/axle/blob/main/docs/runbooks.md#axleagentsilent

  - name: "AxleDriftLasting: drift that is always young is quiet"
    interval: 1m
    input_series:
      - {series: 'axle_drift_longest_seconds{environment="prod", spoke="eu"}', values: 0+60x20 0x5}
      - {series: 'axle_drift_longest_seconds{environment="prod", spoke="us"}', values: 20x26}
    alert_rule_test:
      - {alertname: AxleDriftLasting, eval_time: 15m, exp_alerts: []}
      - {alertname: AxleDriftLasting, eval_time: 22m, exp_alerts: []}
      - alertname: AxleDriftLasting
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, environment: prod, spoke: eu}
            exp_annotations:
              summary: A resource on spoke eu has differed from its manifest for 16m 0s.
              runbook_url: https://github.com/axle-hub/axle/blob/main/docs/runbooks.md#axledriftlasting

  - name: "AxleClaimUnhealthy: claims that take turns to start are quiet"
    interval: 1m
    input_series:
      - {series: 'axle_claim_longest_unhealthy_seconds{environment="prod", kind="WebApp"}', values: 0+60x20 0x5}
      - {series: 'axle_claim_longest_unhealthy_seconds{environment="dev", kind="WebApp"}', values: 120x26}
    alert_rule_test:
      - {alertname: AxleClaimUnhealthy, eval_time: 15m, exp_alerts: []}
      - {alertname: AxleClaimUnhealthy, eval_time: 22m, exp_alerts: []}
      - alertname: AxleClaimUnhealthy
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, environment: prod, kind: WebApp}
            exp_annotations:
              summary: A claim of kind WebApp has not been Healthy for 16m 0s.
              runbook_url: https://github.com/axle-hub/axle/blob/main/docs/runbooks.md#axleclaimunhealthy

  - name: "AxleRolloutUndone: it lasts from the undoing until the next change"
    interval: 1m
    input_series:
      - {series: 'axle_rollouts{environment="dev", phase="progressing"}', values: 1x2 0x5 1x2}
      - {series: 'axle_rollouts{environment="dev", phase="undoing"}', values: 0x2 1 0x7}
      - {series: 'axle_rollouts{environment="dev", phase="undone"}', values: 0x3 1x4 0x2}
    alert_rule_test:
      - {alertname: AxleRolloutUndone, eval_time: 2m, exp_alerts: []}
      - {alertname: AxleRolloutUndone, eval_time: 10m, exp_alerts: []}
      - alertname: AxleRolloutUndone
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: warning, environment: dev}
            exp_annotations:
              summary: A change was undone for 1 claim(s).
              runbook_url: https://github.com/axle-hub/axle/blob/main/docs/runbooks.md#axlerolloutundone

  - name: "AxleRenderHeld: it lasts until the confirmation"
    interval: 1m
    input_series:
      - {series: 'axle_renders_held{environment="dev"}', values: 0x2 2x4 0x3}
      - {series: 'axle_renders_held{environment="prod"}', values: 0x11}
    alert_rule_test:
      - {alertname: AxleRenderHeld, eval_time: 3m, exp_alerts: []}
      - {alertname: AxleRenderHeld, eval_time: 9m, exp_alerts: []}
      - alertname: AxleRenderHeld
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, environment: dev}
            exp_annotations:
              summary: The render of 2 composite(s) has turned empty, and is held.
              runbook_url: https://github.com/axle-hub/axle/blob/main/docs/runbooks.md#axlerenderheld

  - name: "AxleResourceRetained: what is soon taken back is quiet"
    interval: 1m
    input_series:
      - {series: 'axle_retained_resources{environment="prod", state="undecided"}', values: 0 1x34 0x5}
      - {series: 'axle_retained_resources{environment="prod", state="decided"}', values: 0x35 1 0x4}
      - {series: 'axle_retained_resources{environment="dev", state="undecided"}', values: 0x20 1x15 0x4}
    alert_rule_test:
      - {alertname: AxleResourceRetained, eval_time: 30m, exp_alerts: []}
      - {alertname: AxleResourceRetained, eval_time: 36m, exp_alerts: []}
      - alertname: AxleResourceRetained
        eval_time: 32m
        exp_alerts:
          - exp_labels: {severity: warning, environment: prod, state: undecided}
            exp_annotations:
              summary: 1 resource(s) with data are retained, and undecided.
              runbook_url: https://github.com/axle-hub/axle/blob/main/docs/runbooks.md#axleresourceretained

  - name: "AxleSourceFailing: a commit that is soon mended, and a suspended Source, are quiet"
    interval: 1m
    input_series:
      - {series: 'axle_sources{environment="prod", state="failing"}', values: 0 2x14 0x5}
      - {series: 'axle_sources{environment="dev", state="failing"}', values: 0x6 1x6 0x6}
      - {series: 'axle_sources{environment="dev", state="suspended"}', values: 1x20}
    alert_rule_test:
      - {alertname: AxleSourceFailing, eval_time: 10m, exp_alerts: []}
      - {alertname: AxleSourceFailing, eval_time: 17m, exp_alerts: []}
      - alertname: AxleSourceFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, environment: prod}
            exp_annotations:
              summary: 2 Source(s) cannot fetch, build or apply.
              runbook_url: https://github.com/axle-hub/axle/blob/main/docs/runbooks.md#axlesourcefailing

  - name: "AxleSourceWaiting: a Source that is not confined counts too"
    interval: 1m
    input_series:
      - {series: 'axle_sources{state="unconfirmed"}', values: 0 1x34 0x5}
      - {series: 'axle_sources{environment="dev", state="progressing"}', values: 0x25 1x9 0x5}
      - {series: 'axle_sources{environment="dev", state="synced"}', values: 1x40}
    alert_rule_test:
      - {alertname: AxleSourceWaiting, eval_time: 30m, exp_alerts: []}
      - {alertname: AxleSourceWaiting, eval_time: 37m, exp_alerts: []}
      - alertname: AxleSourceWaiting
        eval_time: 32m
        exp_alerts:
          - exp_labels: {severity: warning, state: unconfirmed}
            exp_annotations:
              summary: 1 Source(s) have been unconfirmed for half an hour.
              runbook_url: https://github.com/axle-hub/axle/blob/main/docs/runbooks.md#axlesourcewaiting

  - name: "AxleUnsealingFailing: a standby's zero hides nothing"
    interval: 1m
    input_series:
      - {series: 'axle_sealed_secrets_failing{instance="a"}', values: 0 3x14 0x5}
      - {series: 'axle_sealed_secrets_failing{instance="b"}', values: 0x20}
    alert_rule_test:
      - {alertname: AxleUnsealingFailing, eval_time: 10m, exp_alerts: []}
      - {alertname: AxleUnsealingFailing, eval_time: 17m, exp_alerts: []}
      - alertname: AxleUnsealingFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 3 SealedSecret(s) cannot be unsealed.
              runbook_url: https://github.com/axle-hub/axle/blob/main/docs/runbooks.md#axleunsealingfailing

  - name: "AxleCertificateExpiring: each of the three, until it is renewed, and not a hub without a sealing key"
    interval: 1m
    input_series:
      - {series: 'axle_gateway_agent_certificate_expiry_timestamp_seconds{spoke="eu"}', values: 1210000x29 7776000x10}
      - {series: 'axle_gateway_agent_certificate_expiry_timestamp_seconds{spoke="us"}', values: 7776000x40}
      - {series: 'axle_gateway_ca_expiry_timestamp_seconds', values: 1210000x29 315360000x10}
      - {series: 'axle_sealing_certificate_expiry_timestamp_seconds', values: 1210000x29 0x10}
    alert_rule_test:
      - {alertname: AxleCertificateExpiring, eval_time: 20m, exp_alerts: []}
      - {alertname: AxleCertificateExpiring, eval_time: 32m, exp_alerts: []}
      - alertname: AxleCertificateExpiring
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, certificate: agent, spoke: eu}
            exp_annotations:
              summary: The agent certificate of spoke eu has less than 14 days left.
              runbook_url: https://github.com/axle-hub/axle/blob/main/docs/runbooks.md#axlecertificateexpiring
          - exp_labels: {severity: warning, certificate: CA}
            exp_annotations:
              summary: The CA certificate has less than 14 days left.
              runbook_url: https://github.com/axle-hub/axle/blob/main/docs/runbooks.md#axlecertificateexpiring
          - exp_labels: {severity: warning, certificate: sealing}
            exp_annotations:
              summary: The sealing certificate has less than 14 days left.
              runbook_url: https://github.com/axle-hub/axle/blob/main/docs/runbooks.md#axlecertificateexpiring
