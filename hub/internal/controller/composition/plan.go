package composition

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/revisions"
)

const suffixLength = 7

// wanted returns the revision that stands for the Composition, numbered as the newest. It is a copy
// of one that exists if the Composition has been in this state before. Revisions are compared by
// content, so those that Crossplane made, and hashed in its own way, are recognised.
func wanted(c *v1.Composition, existing []v1.CompositionRevision) (*v1.CompositionRevision, error) {
	hash, err := fingerprint(c.Labels, &c.Spec)
	if err != nil {
		return nil, err
	}
	var same, others []v1.CompositionRevision
	for _, r := range existing {
		h, err := fingerprint(r.Labels, &r.Spec.CompositionSpec)
		if err != nil {
			return nil, err
		}
		if h == hash {
			same = append(same, r)
		} else {
			others = append(others, r)
		}
	}
	revision := revisions.Newest(same).DeepCopy()
	if revision == nil {
		revision = fresh(c, hash)
	}
	for _, key := range []string{keys.AnnotationCommit, keys.AnnotationAuthor} {
		if delete(revision.Annotations, key); c.Annotations[key] != "" {
			metav1.SetMetaDataAnnotation(&revision.ObjectMeta, key, c.Annotations[key])
		}
	}
	if other := revisions.Newest(others); other != nil {
		revision.Spec.Revision = max(revision.Spec.Revision, other.Spec.Revision+1)
	}
	return revision, nil
}

func fresh(c *v1.Composition, hash string) *v1.CompositionRevision {
	prefix := c.Name[:min(len(c.Name), validation.DNS1123SubdomainMaxLength-suffixLength-1)]
	r := &v1.CompositionRevision{
		ObjectMeta: metav1.ObjectMeta{Name: strings.TrimRight(prefix, ".") + "-" + hash[:suffixLength], Labels: ownLabels(c.Labels)},
		Spec:       v1.CompositionRevisionSpec{CompositionSpec: *c.Spec.DeepCopy(), Revision: 1},
	}
	r.Labels[v1.LabelCompositionName] = revisions.NameLabel(c.Name)
	r.Labels[v1.LabelCompositionHash] = hash[:validation.LabelValueMaxLength]
	return r
}

// fingerprint covers labels, which revision selectors match, and not annotations, which tools rewrite.
func fingerprint(labels map[string]string, spec *v1.CompositionSpec) (string, error) {
	content, err := json.Marshal([]any{ownLabels(labels), spec})
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:]), err
}

// trackingLabels make Argo CD and Flux take a resource for their own, and prune it.
var trackingLabels = []string{"app.kubernetes.io/instance", "argocd.argoproj.io/", "kustomize.toolkit.fluxcd.io/", "helm.toolkit.fluxcd.io/"}

func ownLabels(labels map[string]string) map[string]string {
	own := map[string]string{}
	maps.Copy(own, labels)
	maps.DeleteFunc(own, func(key, _ string) bool {
		return key == v1.LabelCompositionName || key == v1.LabelCompositionHash ||
			slices.ContainsFunc(trackingLabels, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	return own
}
