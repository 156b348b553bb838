package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"text/tabwriter"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/keys"
)

// The example's claim, and where its images stand in its Deployment.
const (
	claimName  = "shop"
	appImage   = "spec.template.spec.containers[0].image"
	proxyImage = "spec.template.spec.containers[1].image"
)

func shopNamespace(spoke Spoke) string { return spoke.environment() + "-" + claimName }

func (s *Story) getShop(ctx context.Context, spoke Spoke) (resource, error) {
	return s.clusters[spoke.Name].get(ctx, deployments, shopNamespace(spoke), claimName)
}

func (s *Story) awaitShop(ctx context.Context, spoke Spoke, check func(resource) error) error {
	if _, err := s.clusters[spoke.Name].await(ctx, deployments, shopNamespace(spoke), claimName, check); err != nil {
		return fmt.Errorf("spoke %s: %w", spoke.Name, err)
	}
	return nil
}

// rolloutComplete accepts a claim that is Healthy, with no rollout under way.
func rolloutComplete(claim resource) error {
	return cmp.Or(is(keys.Ready, keys.Healthy)(claim), has("status.rollout.phase", "Complete")(claim))
}

// awaitDelivery prints the fleet once every spoke's copy is Healthy.
func (s *Story) awaitDelivery(ctx context.Context) error {
	for _, environment := range environmentNames {
		if _, err := s.Hub.await(ctx, webApps, environment, claimName, rolloutComplete); err != nil {
			return fmt.Errorf("in %s: %w", environment, err)
		}
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	_, _ = fmt.Fprintln(table, "ENVIRONMENT\tSPOKE\tREADY\tHEALTHY\tDRIFTED\tSHOP\tPROXY")
	for _, spoke := range s.Spokes {
		composite, err := s.Hub.find(ctx, composites, "spec.fleet.spoke", spoke.Name, is(keys.Ready, keys.Healthy))
		if err != nil {
			return err
		}
		shop, err := s.getShop(ctx, spoke)
		if err != nil {
			return err
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", spoke.environment(), spoke.Name,
			composite.condition(keys.Ready).Status, composite.condition(keys.Healthy).Status, composite.condition(keys.Drifted).Status,
			tag(shop.field(appImage)), tag(shop.field(proxyImage)))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	s.out.printf("%s", &text)
	return nil
}

func tag(image string) string {
	_, tag, _ := strings.Cut(path.Base(image), ":")
	return tag
}

func (s *Story) driftAndRepair(ctx context.Context) error {
	const hotfix = "registry.example.com/shop:hotfix"
	spoke := s.spokesOf("prod")[0]
	shop, err := s.getShop(ctx, spoke)
	if err != nil {
		return err
	}
	wanted := shop.field(appImage)
	s.out.printf("On %s: kubectl set image deployment/%s app=%s", spoke.Name, claimName, hotfix)
	edit := fmt.Appendf(nil, `{"spec":{"template":{"spec":{"containers":[{"name":"app","image":%q}]}}}}`, hotfix)
	if err := s.clusters[spoke.Name].client.Patch(ctx, shop.Unstructured, client.RawPatch(types.StrategicMergePatchType, edit), client.FieldOwner("kubectl-set")); err != nil {
		return err
	}

	const drift = "status.drift[0]"
	object, err := s.Hub.find(ctx, objects, "spec.providerConfigRef.name", spoke.Name, func(r resource) error {
		if !strings.Contains(r.field(drift+".found"), hotfix) {
			return errors.New("no Object reports the edit in status.drift")
		}
		return nil
	})
	if err != nil {
		return err
	}
	s.out.printf("The agent reports on Object %s:\n  path    %s\n  wanted  %s\n  found   %s\n  by      %s", object.GetName(),
		object.field(drift+".path"), object.field(drift+".wanted"), object.field(drift+".found"), object.field(drift+".manager"))

	if err := s.awaitShop(ctx, spoke, func(r resource) error { return cmp.Or(has(appImage, wanted)(r), rolledOut(r)) }); err != nil {
		return err
	}
	s.out.printf("Repaired: %s runs %s again", spoke.Name, wanted)
	return nil
}

// rolledOut accepts a Deployment whose pods are all new and available.
func rolledOut(r resource) error {
	want := r.field("spec.replicas")
	return cmp.Or(has("status.observedGeneration", r.field("metadata.generation"))(r),
		has("status.replicas", want)(r), has("status.updatedReplicas", want)(r), has("status.availableReplicas", want)(r))
}

func (s *Story) changeDev(ctx context.Context) error {
	const release = "registry.example.com/shop:2.2.0"
	untouched, err := s.expectUnchanged(ctx, "dev")
	if err != nil {
		return err
	}
	if err := s.repo.push(ctx, "Release shop 2.2.0 to dev", devClaimFile, "registry.example.com/shop:2.1.0", release); err != nil {
		return err
	}
	if err := s.awaitShop(ctx, s.spokesOf("dev")[0], has(appImage, release)); err != nil {
		return err
	}
	if err := s.awaitDelivery(ctx); err != nil {
		return err
	}
	return untouched()
}

// expectUnchanged returns a check that no Deployment outside the Environments has changed since now.
func (s *Story) expectUnchanged(ctx context.Context, except ...string) (untouched func() error, err error) {
	generations := func() (map[string]int64, error) {
		seen := map[string]int64{}
		for _, spoke := range s.Spokes {
			if !slices.Contains(except, spoke.environment()) {
				shop, err := s.getShop(ctx, spoke)
				if err != nil {
					return nil, err
				}
				seen[spoke.Name] = shop.GetGeneration()
			}
		}
		return seen, nil
	}
	before, err := generations()
	return func() error {
		after, err := generations()
		if err == nil && !maps.Equal(before, after) {
			return fmt.Errorf("a Deployment outside %s changed: its generations went from %v to %v", strings.Join(except, " and "), before, after)
		}
		return err
	}, err
}
