package source

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/internal/content/capabilities"
	"github.com/axle-hub/axle/internal/content/folder"
	"github.com/axle-hub/axle/internal/content/generated"
	"github.com/axle-hub/axle/internal/content/gitrepo"
)

// A loader makes revisions. It reads git, and gives charts what they need from the hub.
type loader struct {
	*host.Host
	pool         *gitrepo.Pool
	capabilities *hubCapabilities
}

// A hubError is a failure to read or write the hub during a build. The folder is not at fault, so it is tried again.
type hubError struct{ error }

func (e hubError) Unwrap() error { return e.error }

// outdated reports whether what a revision's charts were given has changed. It makes no request at rest.
func (l *loader) outdated(ctx context.Context, source string, rev *revision) bool {
	if rev.capabilities != "" && l.capabilities.differFrom(rev.capabilities) {
		return true
	}
	if rev.record == "" {
		return false
	}
	secret, err := l.readRecord(ctx, l.Client, source)
	return err == nil && digest(secret.Data[keyGenerated]) != rev.record
}

// build fills a revision. Its generated values are stored when it returns, so no crash can lose one that is applied.
func (l *loader) build(ctx context.Context, rev *revision, repo fs.FS, in input) error {
	err := l.buildWith(ctx, l.Client, rev, repo, in)
	if apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) || apierrors.IsNotFound(err) { // The cache was behind.
		return l.buildWith(ctx, l.Reader, rev, repo, in)
	}
	return err
}

// buildWith is build with the generated values that it reads from records.
func (l *loader) buildWith(ctx context.Context, records client.Reader, rev *revision, repo fs.FS, in input) error {
	secret, err := l.readRecord(ctx, records, in.source)
	if err != nil {
		return hubError{err}
	}
	stored := secret.Data[keyGenerated]
	rev.record, rev.capabilities = "", ""
	var served capabilities.Capabilities
	var hidden []string
	setting := folder.Setting{Keep: true, Generated: stored, Capabilities: func() (_ capabilities.Capabilities, err error) {
		if rev.capabilities == "" {
			// No event tells of a new version of Kubernetes, or of an aggregated API.
			if served, rev.capabilities, err = l.capabilities.get(true); err != nil {
				return served, hubError{err}
			}
		}
		return served.Without(hidden), nil
	}}
	var record generated.Record
	run := func(into *revision) error {
		built, err := folder.Build(ctx, in.tenant, repo, in.dir, in.options, setting)
		if err != nil {
			return err
		}
		record = built.Generated
		return into.fill(built.Resources)
	}
	if err := run(rev); errors.Is(err, generated.ErrDamaged) {
		rev.record = digest(stored)
		return fmt.Errorf("%w: restore Secret %s/%s, or delete it", err, secret.Namespace, secret.Name)
	} else if err != nil {
		return err
	}

	// A chart that brings a CRD only where it is missing would have it pruned and made in turns. So it is
	// built again with the Source's own CRDs hidden, and that build counts if it brings one of them back.
	if rev.capabilities != "" {
		if hidden, err = droppedCRDs(ctx, l.Client, in.source, rev); err != nil {
			return hubError{err}
		}
		other, first := *rev, record
		if len(hidden) > 0 && run(&other) == nil && slices.ContainsFunc(hidden, other.hasCRD) {
			*rev = other
		} else {
			hidden, record = nil, first
		}
	}

	// Without a stored record, the generated values are taken from the resources that are on the hub.
	if len(record) > 0 && len(stored) == 0 {
		if setting.Applied, err = l.applied(ctx, in, rev); err != nil {
			return hubError{err}
		}
		if len(setting.Applied) > 0 {
			if err := run(rev); err != nil {
				return err
			}
		}
	}
	if !slices.ContainsFunc(rev.resources, func(res *resource) bool { return res.generates }) {
		return nil // A record from earlier commits stays, for one that is reverted.
	}
	if !bytes.Equal(record, stored) {
		if err := l.writeRecord(ctx, secret, record); err != nil {
			return hubError{err}
		}
	}
	rev.record = digest(record)
	return nil
}

// fill replaces the revision's resources.
func (r *revision) fill(built []*folder.Resource) error {
	r.resources, r.stated = nil, make(map[folder.ID]bool, 2*len(built))
	// Decoded, a resource takes many times its size, so only one is decoded at a time.
	for i, encoded := range built {
		doc, err := encoded.Document()
		if err != nil {
			return err
		}
		res, err := newResource(doc)
		if err != nil {
			return err
		}
		res.values, built[i] = encoded.Values, nil
		res.generates = encoded.Generates
		r.resources = append(r.resources, res)
		r.stated[res.stated] = true
		r.stated[folder.ID{GroupKind: res.stated.GroupKind, Namespace: anyNamespace, Name: res.stated.Name}] = true
	}
	return nil
}

const keyGenerated = "values.json"

// readRecord returns the Secret with a Source's generated values. One that does not exist has no resourceVersion.
// It is in the hub's namespace, which backups hold and confined Sources cannot reach. It has no owner, since
// the Source's resources may outlast the Source.
func (l *loader) readRecord(ctx context.Context, from client.Reader, source string) (*corev1.Secret, error) {
	sum := sha256.Sum256([]byte(source))
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace: l.Namespace, Name: fmt.Sprintf("axle-generated-%x", sum[:8]), Annotations: map[string]string{keys.AnnotationGeneratedFor: source},
	}}
	if err := from.Get(ctx, client.ObjectKeyFromObject(secret), secret); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("read Secret %s/%s: %w", secret.Namespace, secret.Name, err)
	}
	return secret, nil
}

// writeRecord fails if the Secret is no longer as it was read.
func (l *loader) writeRecord(ctx context.Context, secret *corev1.Secret, record generated.Record) (err error) {
	if secret.Data = map[string][]byte{keyGenerated: record}; secret.ResourceVersion == "" {
		err = l.Client.Create(ctx, secret)
	} else {
		err = l.Client.Update(ctx, secret)
	}
	if err != nil {
		return fmt.Errorf("keep the generated values in Secret %s/%s: %w", secret.Namespace, secret.Name, err)
	}
	return nil
}

// applied returns, as JSON, what the hub has of a revision's resources that may hold generated values.
func (l *loader) applied(ctx context.Context, in input, rev *revision) (all [][]byte, _ error) {
	for _, res := range rev.resources {
		if !res.generates {
			continue
		}
		live, err := l.live(ctx, res, rev.namespace)
		switch {
		case apierrors.IsNotFound(err), meta.IsNoMatchError(err), apierrors.IsForbidden(err):
			continue
		case err != nil:
			return nil, fmt.Errorf("read %s: %w", res.stated, err)
		case in.confined && live.GetAnnotations()[fleet.AnnotationSource] != in.source:
			continue // A team's chart must not learn another's password by naming its Secret.
		}
		live.SetNamespace(res.stated.Namespace)
		live.SetManagedFields(nil)
		text, err := live.MarshalJSON()
		if err != nil {
			return nil, err
		}
		all = append(all, text)
	}
	return all, nil
}

// live reads from the API server, as a cached read would start a watch before the confinement has been checked.
func (l *loader) live(ctx context.Context, res *resource, namespace string) (*unstructured.Unstructured, error) {
	gvk, in := res.stated.WithVersion(res.version), scopeCluster
	if namespaced, err := l.Store.Namespaced(gvk); err != nil {
		return nil, err
	} else if namespaced {
		in = scopeNamespace
	}
	id := in.place(res.stated, namespace)
	return l.Store.Live(ctx, gvk, types.NamespacedName{Namespace: id.Namespace, Name: id.Name})
}
