# Health checks for Axle's kinds. Merge them into Argo CD's configuration:
#
#   kubectl -n argocd patch configmap argocd-cm --type merge --patch-file health.yaml
#
# The last key stands for your claims. Repeat it for each kind, as GROUP_KIND.
data:
  resource.customizations.health.kubernetes.crossplane.io_Object: &delivered |
    local function health(status, message) return {status = status, message = message or ""} end
    local status = obj.status or {}
    local now = {}
    for _, c in ipairs(status.conditions or {}) do
      if c.observedGeneration == nil or c.observedGeneration == obj.metadata.generation then now[c.type] = c end
    end
    local function is(type, value) return now[type] ~= nil and now[type].status == value end
    local rollout = status.rollout or {}

    if is("Synced", "False") and now.Synced.reason == "ReconcilePaused" then return health("Suspended", now.Synced.message) end
    if now.Synced == nil then return health("Progressing", "waiting for the hub") end
    if is("Stalled", "True") then return health("Degraded", now.Stalled.message) end
    if is("Synced", "False") and now.Synced.reason == "ReconcileError" then return health("Degraded", now.Synced.message) end
    if rollout.phase == "Paused" then return health("Suspended", "the rollout is paused") end
    if is("Healthy", "False") and now.Healthy.reason ~= "Progressing" then return health("Degraded", now.Healthy.message) end
    for _, type in ipairs({"Synced", "Ready", "Healthy"}) do
      if not is(type, "True") then return health("Progressing", (now[type] or {}).message) end
    end
    if is("Reconciling", "True") then return health("Progressing", now.Reconciling.message) end
    return health("Healthy")

  resource.customizations.health.fleet.axle.dev_Source: |
    local states = {
      Available = "Healthy",
      Waiting = "Progressing", WaitingForKind = "Progressing", Pruning = "Progressing",
      Suspended = "Suspended", ConfirmationRequired = "Suspended",
    }
    for _, c in ipairs((obj.status or {}).conditions or {}) do
      if c.type == "Ready" and c.observedGeneration == obj.metadata.generation then
        return {status = states[c.reason] or "Degraded", message = c.message or ""}
      end
    end
    return {status = "Progressing", message = "waiting for the hub"}

  resource.customizations.health.fleet.axle.dev_Environment: &verdict |
    local awaited = {Environment = "Ready", ProviderConfig = "Reachable", CompositeResourceDefinition = "Established"}
    for _, c in ipairs((obj.status or {}).conditions or {}) do
      local current = c.observedGeneration == nil or c.observedGeneration == obj.metadata.generation
      if c.type == awaited[obj.kind] and current and c.status ~= "Unknown" then
        return {status = c.status == "True" and "Healthy" or "Degraded", message = c.message or ""}
      end
    end
    return {status = "Progressing", message = "waiting for the hub"}

  resource.customizations.health.kubernetes.crossplane.io_ProviderConfig: *verdict
  resource.customizations.health.apiextensions.crossplane.io_CompositeResourceDefinition: *verdict

  resource.customizations.health.platform.example.com_WebApp: *delivered
