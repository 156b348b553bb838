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
	"github.com/axle-hub/axle/internal/converge/restart"
	"github.com/axle-hub/axle/internal/trust/redact"
)

var (
	secretKind    = schema.GroupKind{Kind: "Secret"}
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
	serviceKind   = schema.GroupKind{Kind: "Service"}
	jobKind       = schema.GroupKind{Group: "batch", Kind: "Job"}
	roleKind      = schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}
	crdKind       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

func (t Target) gvk() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(t.APIVersion, t.Kind)
}

func (t Target) is(kind schema.GroupKind) bool { return t.gvk().GroupKind() == kind }

func (t Target) unversioned() Target {
	t.APIVersion = t.gvk().Group
	return t
}

func (t Target) String() string {
	return t.Kind + " " + strings.TrimPrefix(t.Namespace+"/"+t.Name, "/")
}

// plan is a Desired, read.
type plan struct {
	Desired
	target Target
	// manifest is what is applied, or nil. Public is the same with its secret values blanked.
	manifest, public map[string]any
	// digest identifies public. It leaves secret values out, since it is shown where they are not,
	// and a weak one could be guessed from it. SecretSum covers them, and stays in memory.
	digest, secretSum string
	ignore, secret    field.Patterns
}

// read fills in the plan from its Desired.
func (pl *plan) read() (err error) {
	if len(pl.Manifest) == 0 {
		return nil
	}
	var manifest map[string]any
	if json.Unmarshal(pl.Manifest, &manifest) != nil {
		return errors.New("the manifest is not a JSON object") // The decoder's error may quote it.
	}
	pl.target = Target{
		APIVersion: field.Text(manifest, "apiVersion"), Kind: field.Text(manifest, "kind"),
		Namespace: field.Text(manifest, "metadata", "namespace"), Name: field.Text(manifest, "metadata", "name"),
	}
	if pl.target.gvk().Version == "" || pl.target.Kind == "" || pl.target.Name == "" {
		return errors.New("the manifest needs an apiVersion, a kind and a metadata.name")
	}
	if pl.ignore, err = field.ParseAll(pl.Ignore); err != nil {
		return fmt.Errorf("drift.ignore: %w", err)
	}
	if pl.secret, err = field.ParseAll(pl.Sensitive); err != nil {
		return fmt.Errorf("a value from a Secret goes to %w", err)
	}
	dropServerFields(manifest)
	restart.Forget(manifest)
	if pl.target.is(secretKind) {
		foldStringData(manifest)
		pl.secret = append(pl.secret, field.Path{"data"}, field.Path{"stringData"})
	}
	DropPlaceholders(manifest)

	pl.manifest, pl.public = manifest, manifest
	if len(pl.secret) > 0 {
		pl.public = runtime.DeepCopyJSON(manifest)
		redact.Blank(pl.public, pl.secret)
		pl.secretSum = hash(encode(manifest))
	}
	pl.digest = hash(encode(pl.public))
	return nil
}

// dropServerFields removes what a manifest has if it was copied from a live resource.
func dropServerFields(manifest map[string]any) {
	metadata := field.Map(manifest, "metadata")
	dropServerMetadata(metadata)
	delete(field.Map(metadata, "labels"), managedLabel)
	maps.DeleteFunc(field.Map(metadata, "annotations"), func(key string, _ any) bool { return strings.HasPrefix(key, objectPrefix) })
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
// ours in data: a change to it would go unseen, and it would stay when the manifest drops it.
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

// writes reports whether the Object holds its resource, rather than only observing it.
func (pl *plan) writes() bool { return pl.Create || pl.Update }

// expires reports whether the resource is a Job that the cluster removes once it has ended.
func (pl *plan) expires() bool {
	return pl.target.is(jobKind) && field.Get(pl.manifest, "spec", "ttlSecondsAfterFinished") != nil
}

// ForObserver returns what a read-only agent is sent: nothing to remove, and no secret value.
func (d Desired) ForObserver() Desired {
	pl := plan{Desired: d}
	d.Manifest, d.Retired, d.Recreate = nil, nil, false
	if pl.read() == nil && pl.manifest != nil {
		d.Manifest = encode(pl.public)
	}
	return d
}

// encode marshals what was unmarshalled from JSON, with sorted keys.
func encode(value any) []byte {
	data, _ := json.Marshal(value) // Such a value always marshals.
	return data
}
