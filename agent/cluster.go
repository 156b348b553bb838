package agent

import "errors"

var errClusterChanged = errors.New("the identity of the agent's cluster has changed")

// identified takes the identity of the cluster that the agent's requests reach. The hub learns it
// from a Hello, so the stream has to start again.
func (a *Agent) identified(id string) {
	if a.keeper.SetCluster(id) {
		a.config.Log.Info("The desired state was for another cluster, and has been dropped", "cluster", id)
	}
	if end := a.endStream.Load(); end != nil {
		(*end)(errClusterChanged)
	}
}
