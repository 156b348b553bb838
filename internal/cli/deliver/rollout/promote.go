package rollout

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/internal/cli/hubclient"
)

// Promote approves a revision for the Environment, and returns the Composition's entry with that
// revision as its candidate. The Composition may be "" if only one has a candidate, and the revision
// "" for that candidate.
func Promote(ctx context.Context, h hubclient.Client, environment, composition string, approval fleetv1.Approved) (fleetv1.RevisionStatus, error) {
	var entry fleetv1.RevisionStatus
	err := hubclient.Edit(ctx, h, environment, func(env *fleetv1.Environment) (err error) {
		if err := requireRollouts(env); err != nil {
			return err
		}
		if entry, err = findRevision(env, composition); err != nil {
			return err
		}
		if approval.Revision != "" && approval.Revision != entry.Candidate {
			if err := checkNewer(ctx, h, entry, approval.Revision); err != nil {
				return err
			}
			entry.Candidate, entry.WaitingFor, entry.Message = approval.Revision, fleetv1.GateUpstream, approval.Revision+" has not been offered yet"
		}
		switch {
		case entry.Candidate == "":
			return fmt.Errorf("no revision of Composition %s waits to enter Environment %s, which runs %s", entry.Composition, env.Name, entry.Current)
		case !approval.Force && env.Spec.Rollout.Approval != fleetv1.ApprovalManual:
			return fmt.Errorf("no approval is needed in Environment %s: %s; --force skips that wait", env.Name, entry.Message)
		}
		approvals := env.Approvals()
		approvals[entry.Composition] = fleetv1.Approved{Revision: entry.Candidate, Force: approval.Force}
		stored, err := json.Marshal(approvals)
		metav1.SetMetaDataAnnotation(&env.ObjectMeta, fleetv1.AnnotationApprovals, string(stored))
		return err
	})
	return entry, err
}

// CheckPromotion returns the Composition's entry, and whether the hub has acted on the approval that
// Promote returned: the revision has then entered, or waits at another gate.
func CheckPromotion(ctx context.Context, h hubclient.Client, environment string, approved fleetv1.RevisionStatus, forced bool) (fleetv1.RevisionStatus, bool, error) {
	env, err := getEnvironment(ctx, h, environment)
	if err != nil {
		return approved, false, err
	}
	return promotionResult(env, approved, forced)
}

func promotionResult(env *fleetv1.Environment, approved fleetv1.RevisionStatus, forced bool) (_ fleetv1.RevisionStatus, answered bool, _ error) {
	entry, err := findRevision(env, approved.Composition)
	switch {
	case err != nil || entry.Current == approved.Candidate:
		return entry, true, err
	case forced:
		return entry, entry.Candidate == approved.Candidate && entry.WaitingFor == fleetv1.GateResume, nil
	case entry.Candidate != approved.Candidate:
		entry.Message = approved.Candidate + " is not the candidate now"
		return entry, true, nil
	}
	return entry, entry.WaitingFor != fleetv1.GateApproval, nil
}

// findRevision returns the Composition's entry in the Environment's status or, for "", the only entry with a candidate.
func findRevision(env *fleetv1.Environment, composition string) (fleetv1.RevisionStatus, error) {
	matches := slices.DeleteFunc(slices.Clone(env.Status.Revisions), func(s fleetv1.RevisionStatus) bool {
		return composition == "" && s.Candidate == "" || composition != "" && s.Composition != composition
	})
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case composition != "":
		return fleetv1.RevisionStatus{}, fmt.Errorf("no revision of a Composition %s is known to Environment %s", composition, env.Name)
	case len(matches) == 0:
		return fleetv1.RevisionStatus{}, fmt.Errorf("no revision waits to enter Environment %s", env.Name)
	}
	names := make([]string, len(matches))
	for i, s := range matches {
		names[i] = s.Composition
	}
	return fleetv1.RevisionStatus{}, fmt.Errorf("several Compositions wait to enter Environment %s: name one of %s", env.Name, strings.Join(names, ", "))
}

// checkNewer refuses an approval that the hub would never act on.
func checkNewer(ctx context.Context, h hubclient.Client, entry fleetv1.RevisionStatus, name string) error {
	var named, current xpv1.CompositionRevision
	if err := h.Get(ctx, client.ObjectKey{Name: name}, &named); err != nil {
		return err
	}
	switch err := h.Get(ctx, client.ObjectKey{Name: entry.Current}, &current); {
	case err != nil:
		return client.IgnoreNotFound(err)
	case named.Labels[xpv1.LabelCompositionName] != current.Labels[xpv1.LabelCompositionName]:
		return fmt.Errorf("%s is not a revision of Composition %s", name, entry.Composition)
	case named.Spec.Revision <= current.Spec.Revision:
		return fmt.Errorf("%s is not newer than %s: to go back, give the Composition its earlier content again", name, entry.Current)
	}
	return nil
}
