package compare

import (
	"slices"
	"strings"
)

var (
	// deployers are the managers of Helm, Argo CD and Flux. The last is the server's name for whoever
	// wrote a resource that had no record of its managers.
	deployers = []string{
		"helm", "argocd-controller", "argocd-application-controller", "kustomize-controller", "helm-controller",
		"before-first-apply",
	}
	// editors are the managers of what people edit resources with, besides kubectl. A client that names
	// no manager gets the first word of its user agent, which is Mozilla for a browser.
	editors = []string{"oc", "k9s", "Mozilla", "dashboard", "headlamp", "node-fetch", "curl", "argocd-server"}
)

// Deploys reports whether the manager is kubectl, Helm, Argo CD or Flux.
func (m Manager) Deploys() bool {
	return m.Subresource == "" && (strings.HasPrefix(m.Name, "kubectl") || slices.Contains(deployers, m.Name))
}

// IsController reports whether the manager is none of the tools that people write resources with.
// Controllers have too many names to be listed.
func (m Manager) IsController() bool { return !m.Deploys() && !slices.Contains(editors, m.Name) }
