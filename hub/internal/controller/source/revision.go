package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/internal/content/folder"
	"github.com/axle-hub/axle/internal/content/gitrepo"
	"github.com/axle-hub/axle/internal/content/subprocess"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// An input is all that decides what a Source's poller does.
type input struct {
	remote    gitrepo.Remote
	ref, dir  string
	options   folder.Options
	interval  time.Duration
	suspended bool
	// source is the Source's name, and tenant names the Sources whose builds take turns.
	source, tenant string
	confined       bool
	// unusable says why there are no credentials.
	unusable string
}

// A revision is what a poll of git gave: a folder's resources, or a failure. It does not change.
type revision struct {
	// id stands for the commit and the way it is built. It is empty if another try may give more.
	id     string
	commit string
	author string
	// from is id without what charts took from the hub.
	from string
	// capabilities and record are the digests of what charts took: the hub's APIs, and generated values. Each may be empty.
	capabilities, record string
	// found is a time after the commit was seen.
	found time.Time
	// expires is when a build that was cut short, or a server that asked for a pause, gets another try. It is zero otherwise.
	expires time.Time

	resources []*resource
	// stated has each resource's ID as its manifest has it, and again with anyNamespace.
	stated map[folder.ID]bool
	// namespace is that of resources which state none.
	namespace string
	// missing is true if the commit has no such folder.
	missing bool
	failure *blocked.Error
}

// same reports whether a Source would do and say the same with either revision.
func (r *revision) same(other *revision) bool {
	return r == other || r != nil && r.failure != nil && other.failure != nil && r.commit == other.commit && r.failure.Error() == other.failure.Error()
}

// has reports whether the folder holds a resource that is on the hub as id.
func (r *revision) has(id folder.ID) bool {
	if id.Namespace != "" {
		return r.stated[id] || id.Namespace == r.namespace && r.stated[folder.ID{GroupKind: id.GroupKind, Name: id.Name}]
	}
	// Kustomize puts a namespace on every kind that it does not know.
	return r.stated[folder.ID{GroupKind: id.GroupKind, Namespace: anyNamespace, Name: id.Name}]
}

const anyNamespace = "*"

// holdsSecret reports whether the folder has a Secret, as a resource or inside one. Any other resource
// may then carry a copy of a value, in whatever form a chart or a kustomization gave it.
func (r *revision) holdsSecret() bool {
	return slices.ContainsFunc(r.resources, func(res *resource) bool {
		// A Secret that seems empty may have its values in the wrong place. Inside a resource, an empty one is a reference.
		return res.stated.GroupKind == kindSecret ||
			bytes.Contains(res.json, []byte(`"kind":"Secret"`)) && len(redact.ValuesOfSecrets(res.manifest("", "").Object)) > 0
	})
}

// load asks git for the ref's commit, and builds the folder unless known is still right. It also
// returns a time before which every push is included.
func (l *loader) load(ctx context.Context, in input, notBefore time.Time, known *revision) (*revision, time.Time) {
	start := time.Now()
	if in.unusable != "" {
		return &revision{failure: stalledf(fleet.ReasonFetchFailed, "%s", in.unusable)}, start
	}
	head, err := l.pool.Resolve(ctx, in.remote, in.ref, notBefore)
	if err != nil {
		return fetchFailed(in, "", "", err), start
	}
	id := digest(fmt.Appendf(nil, "%q %q %q %q", in.remote.URL, head.Commit, in.dir, in.options))
	if known != nil && known.id != "" && known.from == id && (known.expires.IsZero() || start.Before(known.expires)) && !l.outdated(ctx, in.source, known) {
		return known, head.At
	}
	tree, err := l.pool.Fetch(ctx, in.remote, head)
	if errors.Is(err, gitrepo.ErrTooLarge) {
		return fetchFailed(in, id, head.Commit, err), head.At
	} else if err != nil {
		return fetchFailed(in, "", head.Commit, err), start
	}
	rev := &revision{id: id, from: id, commit: head.Commit, author: tree.Author, found: time.Now(), namespace: in.options.Namespace}
	switch err := l.build(ctx, rev, tree, in); {
	case errors.Is(err, folder.ErrMissing):
		rev.missing = true
	case err != nil:
		failed := buildFailed(id, head.Commit, err)
		failed.capabilities, failed.record = rev.capabilities, rev.record
		return failed, head.At
	case rev.capabilities != "":
		// With other capabilities the same commit can give other resources, which a confirmation of its deletions must not cover.
		content := []byte(id)
		for _, res := range rev.resources {
			content = append(content, res.digest...)
		}
		rev.id = digest(content)
	}
	return rev, head.At
}

// rebuildAfter keeps a build that was cut short from running at each poll, since its folder may be the cause.
const rebuildAfter = 5 * time.Minute

func buildFailed(id, commit string, err error) *revision {
	rev := &revision{id: id, from: id, commit: commit, failure: stalled(fleet.ReasonBuildFailed, err)}
	switch _, ofHub := errors.AsType[hubError](err); {
	case ofHub:
		rev.id, rev.failure = "", waiting(keys.ReasonReconcileError, err)
	case errors.Is(err, subprocess.ErrNotStarted):
		rev.id = ""
	case errors.Is(err, subprocess.ErrCutShort):
		rev.expires = time.Now().Add(rebuildAfter)
	}
	return rev
}

func fetchFailed(in input, id, commit string, err error) *revision {
	reason := fleet.ReasonFetchFailed
	if errors.Is(err, gitrepo.ErrDenied) {
		reason = fleet.ReasonAccessDenied
	}
	rev := &revision{id: id, from: id, commit: commit, failure: waiting(reason, fmt.Errorf("fetch %s: %s", in.remote, localPort.ReplaceAllString(err.Error(), "")))}
	if busy, ok := errors.AsType[*gitrepo.BusyError](err); ok {
		rev.expires = busy.Until
	}
	return rev
}

// localPort differs in each try, and would turn one lasting failure into a status write per try.
var localPort = regexp.MustCompile(`\S+:\d+->`)
