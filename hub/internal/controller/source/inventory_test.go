package source

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/internal/content/folder"
)

func inventoryOf(n int, name func(i int) string) inventory {
	inv := inventory{}
	for i := range n {
		kind := schema.GroupKind{Group: "platform.example.com", Kind: fmt.Sprintf("Kind%d", i%7)}
		inv[folder.ID{GroupKind: kind, Namespace: fmt.Sprintf("team-%d", i%200), Name: name(i)}] = digest([]byte(name(i)))
	}
	return inv
}

func TestInventoryHoldsTheLargestFolderOrRefusesIt(t *testing.T) {
	for name, c := range map[string]struct {
		inv          inventory
		fingerprints bool
	}{
		"empty": {inventory{}, true},
		"5,000": {inventoryOf(5_000, func(i int) string { return fmt.Sprintf("system:checkout-service-%d", i) }), true},
		"10,000": {inventoryOf(10_000, func(i int) string {
			return fmt.Sprintf("checkout-service-%s", digest([]byte{byte(i), byte(i >> 8)})[:8])
		}), false},
	} {
		text, err := c.inv.encode()
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		got, err := decodeInventory(text)
		if err != nil || !maps.EqualFunc(got, c.inv, func(a, b string) bool { return a == b || !c.fingerprints }) {
			t.Errorf("%s: %d of %d entries came back: %v", name, len(got), len(c.inv), err)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	noise := inventoryOf(10_000, func(int) string { return fmt.Sprintf("%x%x%x", random.Uint64(), random.Uint64(), random.Uint64()) })
	if _, err := noise.encode(); !errors.Is(err, errInventoryTooLarge) {
		t.Errorf("got %v, want a refusal", err)
	}
	if _, err := decodeInventory("edited by hand"); err == nil {
		t.Error("a damaged inventory reads as an empty one")
	}
}
