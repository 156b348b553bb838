package demo

import (
	"cmp"
	"context"
	"fmt"
	"strings"
)

const (
	proxyRepository = "registry.example.com/platform/proxy:"
	oldProxy        = proxyRepository + "1.4.0"
	brokenProxy     = proxyRepository + "broken"
	newProxy        = proxyRepository + "1.5.0"

	// dev's deadline in the example, and once the broken rollout has shown its cause. On a busy
	// machine the short one could pass before that, or before a good rollout ends.
	usualDeadline = "deadline: 2m"
	shortDeadline = "deadline: 4s"

	// revision is where an Environment stands with the example's one Composition.
	revision = "status.revisions[0]"
)

func (s *Story) rollOutBroken(ctx context.Context) error {
	dev := s.spokesOf("dev")[0]
	untouched, err := s.expectUnchanged(ctx, "dev")
	if err != nil {
		return err
	}
	if err := s.repo.push(ctx, "Give every WebApp proxy:broken", compositionFile, oldProxy, brokenProxy); err != nil {
		return err
	}
	if _, err := s.Hub.await(ctx, webApps, "dev", claimName, namesBrokenProxy); err != nil {
		return err
	}
	if err := s.repo.push(ctx, "Shorten dev's deadline, to keep the demo brief", environmentsFile, usualDeadline, shortDeadline); err != nil {
		return err
	}
	claim, err := s.Hub.await(ctx, webApps, "dev", claimName, has("status.rollout.phase", "Undone"))
	if err != nil {
		return err
	}
	s.out.printf("dev is Undone: %s", claim.field("status.rollout.message"))
	if err := s.awaitShop(ctx, dev, has(proxyImage, oldProxy)); err != nil {
		return err
	}
	if err := untouched(); err != nil {
		return err
	}
	s.out.printf("dev runs proxy %s again; stage and prod were never touched", tag(oldProxy))
	return nil
}

func namesBrokenProxy(claim resource) error {
	if message := claim.condition("Healthy").Message; !strings.Contains(message, brokenProxy) {
		return fmt.Errorf("its health does not name %s: %q", brokenProxy, message)
	}
	return nil
}

func (s *Story) rollOutGood(ctx context.Context) error {
	untouched, err := s.expectUnchanged(ctx, "dev", "stage")
	if err != nil {
		return err
	}
	if err := s.repo.push(ctx, "Restore dev's deadline", environmentsFile, shortDeadline, usualDeadline); err != nil {
		return err
	}
	if err := s.repo.push(ctx, "Give every WebApp proxy:"+tag(newProxy), compositionFile, brokenProxy, newProxy); err != nil {
		return err
	}
	for _, environment := range environmentNames[:2] {
		spoke := s.spokesOf(environment)[0]
		if err := s.awaitShop(ctx, spoke, runsNewProxy); err != nil {
			return err
		}
		s.out.printf("%s runs it, and soaks for %s", spoke.Name, soak)
	}

	prod, err := s.Hub.await(ctx, environments, "", "prod", has(revision+".waitingFor", "Approval"))
	if err != nil {
		return err
	}
	s.out.printf("prod waits: %s", prod.field(revision+".message"))
	if err := untouched(); err != nil {
		return err
	}
	s.out.printf("$ axle promote prod")
	if _, err := s.Hub.run(ctx, "promote", "prod"); err != nil {
		return err
	}
	if err := s.followWaves(ctx, s.spokesOf("prod")); err != nil {
		return err
	}
	return s.awaitDelivery(ctx)
}

func runsNewProxy(r resource) error { return cmp.Or(has(proxyImage, newProxy)(r), rolledOut(r)) }

// followWaves reports each spoke as it finishes, and fails if it sees two changing at once.
func (s *Story) followWaves(ctx context.Context, spokes []Spoke) error {
	var overlap error
	done := map[string]bool{}
	changing := func(spoke Spoke) bool {
		shop, err := s.getShop(ctx, spoke)
		if err != nil || shop.field(proxyImage) != newProxy {
			return false
		}
		if rolledOut(shop) == nil && !done[spoke.Name] {
			done[spoke.Name] = true
			s.out.printf("%s runs it (%d of %d)", spoke.Name, len(done), len(spokes))
		}
		return !done[spoke.Name]
	}
	err := eventually(ctx, func() error {
		for i, spoke := range spokes {
			// The first is read twice, so that it is known to have been changing while the second was.
			if other := spokes[(i+1)%len(spokes)]; changing(spoke) && other != spoke && changing(other) && changing(spoke) {
				overlap = fmt.Errorf("%s and %s changed at the same time", spoke.Name, other.Name)
			}
		}
		if len(done) < len(spokes) {
			return fmt.Errorf("%d of %d spokes run %s", len(done), len(spokes), newProxy)
		}
		return nil
	})
	return cmp.Or(overlap, err)
}
