package converge

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/mark"
	"github.com/axle-hub/axle/internal/converge/restart"
	"github.com/axle-hub/axle/internal/trust/redact"
)

var (
	secretKind  = schema.GroupKind{Kind: "Secret"}
	serviceKind = schema.GroupKind{Kind: "Service"}
	jobKind     = schema.GroupKind{Group: "batch", Kind: "Job"}
	roleKind    = schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}
)

func (t Target) gvk() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(t.APIVersion, t.Kind)
}

func (t Target) is(kind schema.GroupKind) bool { return t.gvk().GroupKind() == kind }

func (t Target) String() string {
	return t.Kind + " " + strings.TrimPrefix(t.Namespace+"/"+t.Name, "/")
}

// mayBeCustom reports whether the kind may be a CRD's, whose group must have a dot.
func (t Target) mayBeCustom() bool { return strings.Contains(t.gvk().Group, ".") }

// spec is a Desired, parsed. It does not change during a reconcile.
type spec struct {
	Desired
	// manager is the holder's field manager.
	manager string
	target  Target
	// manifest is what is applied, or nil. Public is the same with its secret values blanked.
	manifest, public map[string]any
	// digest identifies public. It leaves secret values out, since it is shown where they are not,
	// and a weak one could be guessed from it. SecretSum covers them, and stays in memory.
	digest, secretSum string
	// ignore and secret are the paths of Desired.Ignore and of the secret values.
	ignore, secret field.Patterns
}

// parseSpec returns an error that may be shown to the user.
func parseSpec(d Desired) (_ *spec, err error) {
	s := &spec{Desired: d, manager: mark.Manager(d.Name)}
	if len(d.Manifest) == 0 {
		return s, nil
	}
	var manifest map[string]any
	if json.Unmarshal(d.Manifest, &manifest) != nil {
		return nil, errors.New("the manifest is not a JSON object") // The decoder's error may quote it.
	}
	s.target = Target{
		APIVersion: field.Text(manifest, "apiVersion"), Kind: field.Text(manifest, "kind"),
		Namespace: field.Text(manifest, "metadata", "namespace"), Name: field.Text(manifest, "metadata", "name"),
	}
	if s.target.gvk().Version == "" || s.target.Kind == "" || s.target.Name == "" {
		return nil, errors.New("the manifest needs an apiVersion, a kind and a metadata.name")
	}
	if s.ignore, err = field.ParseAll(d.Ignore); err != nil {
		return nil, fmt.Errorf("drift.ignore: %w", err)
	}
	if s.secret, err = field.ParseAll(d.Sensitive); err != nil {
		return nil, fmt.Errorf("a value from a Secret goes to %w", err)
	}
	dropServerFields(manifest)
	restart.Forget(manifest)
	if s.target.is(secretKind) {
		foldStringData(manifest)
		s.secret = append(s.secret, field.Path{"data"}, field.Path{"stringData"})
	}
	DropPlaceholders(manifest)

	s.manifest, s.public = manifest, manifest
	if len(s.secret) > 0 {
		s.public = runtime.DeepCopyJSON(manifest)
		redact.Blank(s.public, s.secret)
		s.secretSum = mark.Hash(encode(manifest))
	}
	s.digest = mark.Hash(encode(s.public))
	return s, nil
}

// dropServerFields removes what a manifest has if it was copied from a live resource.
func dropServerFields(manifest map[string]any) {
	metadata := field.Map(manifest, "metadata")
	dropServerMetadata(metadata)
	delete(field.Map(metadata, "labels"), mark.Label)
	maps.DeleteFunc(field.Map(metadata, "annotations"), func(key string, _ any) bool { return strings.HasPrefix(key, mark.Prefix) })
}

func dropServerMetadata(metadata map[string]any) {
	for _, name := range []string{
		"uid", "resourceVersion", "generation", "selfLink", "managedFields",
		"creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
	} {
		delete(metadata, name)
	}
}

// foldStringData does to a Secret what the server would. Applied as stringData, a key would never be
// owned by us in data: a change to it would go unseen, and it would stay when the manifest drops it.
func foldStringData(secret map[string]any) {
	for key, value := range field.Map(secret, "data") {
		if raw, err := base64.StdEncoding.DecodeString(field.Text(value)); err == nil && len(raw) > 0 {
			field.Put(secret, base64.StdEncoding.EncodeToString(raw), "data", key)
		}
	}
	plain := field.Map(secret, "stringData")
	for key, value := range plain {
		if text, ok := value.(string); ok {
			field.Put(secret, base64.StdEncoding.EncodeToString([]byte(text)), "data", key)
			delete(plain, key)
		}
	}
	if plain != nil && len(plain) == 0 {
		delete(secret, "stringData")
	}
}

// writes reports whether the holder may write its resource, rather than only observe it.
func (s *spec) writes() bool { return s.Create || s.Update }

// expires reports whether the resource is a Job that the cluster removes once it has ended.
func (s *spec) expires() bool {
	return s.target.is(jobKind) && field.Get(s.manifest, "spec", "ttlSecondsAfterFinished") != nil
}

// ForObserver returns what a read-only agent is sent: nothing to remove, and no secret value.
func (d Desired) ForObserver() Desired {
	s, err := parseSpec(d)
	d.Manifest, d.Retired, d.Recreate = nil, nil, false
	if err == nil && s.manifest != nil {
		d.Manifest = encode(s.public)
	}
	return d
}

// encode marshals what was unmarshalled from JSON, with sorted keys.
func encode(value any) []byte {
	data, _ := json.Marshal(value) // Such a value always marshals.
	return data
}
