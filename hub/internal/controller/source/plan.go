package source

import (
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/content/folder"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

const (
	parallelWrites = 16
	firstBackoff   = 250 * time.Millisecond
	maxBackoff     = 5 * time.Minute
	// freeRepairs is how often in a row a resource is put back at once. After that something is
	// fighting over it, and each round waits longer, until it has been left alone for calmAfter.
	freeRepairs = 5
	calmAfter   = time.Minute
	// silentConflicts is how often a conflict is put down to a cache that is behind, and not reported.
	silentConflicts = 3
)

// A desiredResource is one of the folder's manifests, and what the hub has of it.
type desiredResource struct {
	*resource
	*history
	id folder.ID
	// live is nil if the hub has no such resource.
	live *store.Item
	// heldBy names another Source that has applied it and may still want it.
	heldBy string
}

// A history is what reconciles have learnt of one manifest since it last changed.
type history struct {
	manifestDigest string

	// matches and notReady describe the live resource at liveVersion.
	liveVersion string
	matches     bool
	notReady    string
	hasMatched  bool
	// made is the UID of the live resource, if that was last seen marked as made by the Source.
	made types.UID
	// closedGate is true once the Source's gate has been closed for this manifest.
	closedGate bool

	tries     int
	notBefore time.Time
	// err is that of the last try, and epoch the reconciler's at that time.
	err   error
	epoch int64
}

type histories map[folder.ID]*history

// attach gives each resource its history, and returns only those histories.
func (hs histories) attach(desired []*desiredResource) histories {
	kept := make(histories, len(desired))
	for _, d := range desired {
		if d.history = hs[d.id]; d.history == nil || d.manifestDigest != d.digest {
			d.history = &history{manifestDigest: d.digest}
		}
		kept[d.id] = d.history
	}
	return kept
}

// compare works out whether the live resource is as the manifest has it. stored is its value in the inventory.
func (d *desiredResource) compare(source, stored string, kinds xrdKinds) {
	if appliedBy(d.live) != source || !d.isApplied() || d.isTerminating() || isRetained(d.live) {
		d.liveVersion, d.matches = "", false
		return
	}
	if d.liveVersion == d.live.ResourceVersion {
		return
	}
	wanted, live := d.manifest(source, d.id.Namespace).Object, d.live.Unstructured()
	found := fingerprint(wanted, live.Object)
	d.liveVersion = d.live.ResourceVersion
	d.matches = found == stored || found == fingerprint(wanted, wanted)
	if d.made = ""; removal.OriginOf(d.live) == deletion.Made {
		d.made = d.live.UID
	}
	d.hasMatched = d.hasMatched || d.matches
	d.notReady = unready(live, kinds.has(d.id.GroupKind))
}

// isApplied reports whether this manifest is the last that a Source applied. The resource may have been edited since.
func (d *desiredResource) isApplied() bool { return appliedDigest(d.live) == d.digest }

func (d *desiredResource) isTerminating() bool {
	return d.live != nil && d.live.DeletionTimestamp != nil
}

// isChange reports whether applying the manifest closes the gate. One that is only put back, or taken over
// from another Source, does not.
func (d *desiredResource) isChange(kinds xrdKinds) bool {
	return kinds.closesGate(d.id.GroupKind) && d.heldBy == "" && !d.hasMatched && !d.isApplied()
}

// isRepair reports whether applying the manifest undoes an edit or a deletion on the hub.
func (d *desiredResource) isRepair(source string) bool {
	return d.live == nil && d.hasMatched || appliedBy(d.live) == source && !isRetained(d.live) && d.isApplied()
}

// isDue reports whether a resource that differs may be written now. A new epoch ends the back-off after a failure.
func (d *desiredResource) isDue(now time.Time, epoch int64) bool {
	backingOff := now.Before(d.notBefore) && (d.err == nil || d.epoch == epoch)
	return d.heldBy == "" && !d.isTerminating() && !backingOff
}

// recordTry sets the back-off after a write that began at now, and ended with err.
func (h *history) recordTry(now time.Time, epoch int64, err error) {
	if h.err == nil && now.After(h.notBefore.Add(calmAfter)) {
		h.tries = 0
	}
	h.tries, h.epoch, h.err = h.tries+1, epoch, err
	if err != nil {
		h.notBefore = now.Add(backoff(h.tries))
	} else {
		h.notBefore, h.liveVersion = now.Add(backoff(h.tries-freeRepairs)), ""
	}
}

func backoff(tries int) time.Duration {
	if tries <= 0 {
		return 0
	}
	return min(firstBackoff<<min(tries-1, 20), maxBackoff)
}

// explain says why a resource still differs, and when to try again.
func (d *desiredResource) explain(now time.Time) outcome {
	retry := max(d.notBefore.Sub(now), time.Millisecond)
	switch {
	case d.heldBy != "":
		return outcome{failure: waiting(fleet.ReasonHeldByAnotherSource, d.errorf("belongs to Source %s, until it leaves that Source's folder", d.heldBy))}
	case d.isTerminating():
		return outcome{failure: waiting(fleet.ReasonApplyFailed, d.errorf("is being deleted on the hub, and will then be made again"))}
	case d.err != nil:
		return outcome{
			failure: waiting(fleet.ReasonApplyFailed, d.errorf("was not applied: %w", d.err)),
			silent:  isCacheBehind(d.err) && d.tries <= silentConflicts, recheckIn: retry,
		}
	}
	return outcome{failure: waiting(fleet.ReasonApplyFailed, d.errorf("keeps being changed on the hub, and is put back at growing intervals")), recheckIn: retry}
}

// isCacheBehind reports whether a write was refused because the hub has another resource than the cache showed.
func isCacheBehind(err error) bool {
	cause, invalid := apierrors.StatusCause(err, metav1.CauseTypeFieldValueInvalid)
	return apierrors.IsConflict(err) || invalid && cause.Field == "metadata.uid"
}

// writersFor says how many of the resources may be written at once. Each write holds its manifest
// decoded, so those in flight together get the memory of one resource of the largest size.
func writersFor(desired []*desiredResource) int {
	writers := parallelWrites
	for _, d := range desired {
		writers = min(writers, folder.MaxResourceValues/max(d.values, 1), folder.MaxResourceBytes/max(len(d.json), 1))
	}
	return max(writers, 1)
}

// filter returns a new slice with the items that match.
func filter[T any](items []T, match func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !match(item) })
}
