package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/axle-hub/axle/examples"
)

const (
	wikiDefinitionFile  = "platform/wiki/definition.yaml"
	wikiCompositionFile = "platform/wiki/composition.yaml"
	wikiClaimFile       = "environments/dev/wiki.yaml"

	wikiName = "wiki"
	// The Composition puts a Wiki's volume here, on each spoke.
	volumeNamespace, volumeName = "default", "dev-wiki"

	spelt, misspelt = "$spec.storage", "$spec.stroage"
)

// retainVolume has a typo drop a volume from a render that is otherwise Healthy.
func (s *Story) retainVolume(ctx context.Context) error {
	dev := s.clusters[s.spokesOf("dev")[0].Name]
	volume, err := s.addWiki(ctx, dev)
	if err != nil {
		return err
	}
	sameVolume := func(r resource) error {
		return cmp.Or(has("metadata.uid", string(volume.GetUID()))(r), has("metadata.deletionTimestamp", "")(r))
	}

	if err := s.repo.push(ctx, "Misspell spec.storage in the Wiki's template", wikiCompositionFile, spelt, misspelt); err != nil {
		return err
	}
	if _, err := s.Hub.await(ctx, wikis, "dev", wikiName, is("Retained")); err != nil {
		return err
	}
	if _, err := dev.await(ctx, volumeClaims, volumeNamespace, volumeName, sameVolume); err != nil {
		return err
	}
	list, err := s.Hub.run(ctx, "retained")
	if err != nil {
		return err
	}
	s.out.printf("$ axle retained\n%s", list)

	if err := s.repo.push(ctx, "Mend the typo", wikiCompositionFile, misspelt, spelt); err != nil {
		return err
	}
	if err := eventually(ctx, func() error { return checkNothingRetained(ctx, s.Hub) }); err != nil {
		return err
	}
	if _, err := s.Hub.await(ctx, wikis, "dev", wikiName, rolloutComplete); err != nil {
		return err
	}
	if _, err := dev.await(ctx, volumeClaims, volumeNamespace, volumeName, sameVolume); err != nil {
		return err
	}
	s.out.printf("Taken back: the volume claim still has the UID %s", volume.GetUID())
	return s.deleteWiki(ctx, dev)
}

// addWiki returns the Wiki's volume claim once all is Healthy.
func (s *Story) addWiki(ctx context.Context, dev cluster) (resource, error) {
	for file, example := range map[string]string{
		wikiDefinitionFile: "storage/definition.yaml", wikiCompositionFile: "storage/composition.yaml", wikiClaimFile: "storage/claim.yaml",
	} {
		content, err := fs.ReadFile(examples.Storage, example)
		path := filepath.Join(s.Dir, file)
		if err := errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o644)); err != nil {
			return resource{}, err
		}
	}
	if err := s.repo.publish(ctx, "Add a Wiki with a volume to dev"); err != nil {
		return resource{}, err
	}
	if _, err := s.Hub.await(ctx, wikis, "dev", wikiName, rolloutComplete); err != nil {
		return resource{}, err
	}
	volume, err := dev.get(ctx, volumeClaims, volumeNamespace, volumeName)
	if err == nil {
		s.out.printf("PersistentVolumeClaim %s/%s is %s, with the UID %s", volumeNamespace, volumeName, volume.field("status.phase"), volume.GetUID())
	}
	return volume, err
}

func (s *Story) deleteWiki(ctx context.Context, dev cluster) error {
	if err := os.Remove(filepath.Join(s.Dir, wikiClaimFile)); err != nil {
		return err
	}
	if err := s.repo.publish(ctx, "Delete the Wiki"); err != nil {
		return err
	}
	err := eventually(ctx, func() error {
		_, volume := dev.get(ctx, volumeClaims, volumeNamespace, volumeName)
		_, claim := s.Hub.get(ctx, wikis, "dev", wikiName)
		if !apierrors.IsNotFound(volume) || !apierrors.IsNotFound(claim) {
			return errors.Join(errors.New("the Wiki or its volume claim is still there"), volume, claim)
		}
		return checkNothingRetained(ctx, s.Hub)
	})
	if err == nil {
		s.out.printf("The claim was deleted by name, so its volume went with it")
	}
	return err
}

func checkNothingRetained(ctx context.Context, hub *Hub) error {
	records, err := hub.list(ctx, retainedResources)
	if len(records) > 0 {
		return fmt.Errorf("RetainedResource %s is still there", records[0].GetName())
	}
	return err
}
