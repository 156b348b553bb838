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
	"github.com/axle-hub/axle/internal/composition/render"
)

const (
	reasonInvalid = "InvalidComposition"
	// suffixLength is how much of its hash a revision's name has.
	suffixLength = 7
)

// A plan holds the writes that make a Composition's present state its newest revision.
type plan struct {
	update []*v1.CompositionRevision
	create *v1.CompositionRevision
}

func (p plan) empty() bool { return len(p.update) == 0 && p.create == nil }

// planRevisions also takes the owner off every revision: after a restore, the garbage collector would
// take those that composites are pinned to.
func planRevisions(c *v1.Composition, existing []v1.CompositionRevision) (p plan, _ error) {
	want, err := desiredRevision(c, existing)
	if err != nil {
		return p, err
	}
	for i := range existing {
		renumber := existing[i].Name == want.Name && existing[i].Spec.Revision != want.Spec.Revision
		if !renumber && len(existing[i].OwnerReferences) == 0 {
			continue
		}
		next := existing[i].DeepCopy()
		if next.OwnerReferences = nil; renumber {
			next.Spec.Revision, next.Annotations = want.Spec.Revision, want.Annotations
		}
		p.update = append(p.update, next)
	}
	if want.UID == "" {
		p.create = want
	}
	return p, nil
}

// readyCondition says whether a Composition compiles, and then whether its revision could be written.
func readyCondition(c *v1.Composition, writeErr error) metav1.Condition {
	ready := metav1.Condition{Type: keys.Ready, Status: metav1.ConditionFalse, Reason: reasonInvalid, ObservedGeneration: c.Generation}
	if program, err := render.Compile(c.Name, &c.Spec); err != nil {
		ready.Message = err.Error()
	} else if err := program.DeferredProblems(); err != nil {
		ready.Message = err.Error() + "; renders that do not get that far still succeed"
	} else if writeErr != nil {
		ready.Reason, ready.Message = keys.ReasonReconcileError, writeErr.Error()
	} else {
		ready.Status, ready.Reason = metav1.ConditionTrue, keys.ReasonAvailable
	}
	return ready
}

// desiredRevision returns the revision that stands for the Composition, numbered as the newest. It is a copy
// of one that exists if the Composition has been in this state before. Revisions are compared by
// content, so those that Crossplane made, and hashed in its own way, are recognised.
func desiredRevision(c *v1.Composition, existing []v1.CompositionRevision) (*v1.CompositionRevision, error) {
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
		revision = newRevision(c, hash)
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

func newRevision(c *v1.Composition, hash string) *v1.CompositionRevision {
	prefix := c.Name[:min(len(c.Name), validation.DNS1123SubdomainMaxLength-suffixLength-1)]
	r := &v1.CompositionRevision{
		ObjectMeta: metav1.ObjectMeta{Name: strings.TrimRight(prefix, ".") + "-" + hash[:suffixLength], Labels: revisionLabels(c.Labels)},
		Spec:       v1.CompositionRevisionSpec{CompositionSpec: *c.Spec.DeepCopy(), Revision: 1},
	}
	r.Labels[v1.LabelCompositionName] = revisions.NameLabel(c.Name)
	r.Labels[v1.LabelCompositionHash] = hash[:validation.LabelValueMaxLength]
	return r
}

// fingerprint covers labels, which revision selectors match, and not annotations, which tools rewrite.
func fingerprint(labels map[string]string, spec *v1.CompositionSpec) (string, error) {
	content, err := json.Marshal([]any{revisionLabels(labels), spec})
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:]), err
}

// trackingLabels make Argo CD and Flux take a resource for their own, and prune it.
var trackingLabels = []string{"app.kubernetes.io/instance", "argocd.argoproj.io/", "kustomize.toolkit.fluxcd.io/", "helm.toolkit.fluxcd.io/"}

// revisionLabels returns the labels that a revision takes from its Composition.
func revisionLabels(labels map[string]string) map[string]string {
	own := map[string]string{}
	maps.Copy(own, labels)
	maps.DeleteFunc(own, func(key, _ string) bool {
		return key == v1.LabelCompositionName || key == v1.LabelCompositionHash ||
			slices.ContainsFunc(trackingLabels, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	return own
}
