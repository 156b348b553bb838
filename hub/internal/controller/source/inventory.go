package source

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/content/folder"
)

const (
	// annotationInventory is on the Source itself, so that a backup cannot have one without the
	// other. It holds base64 of gzip of a JSON list of [group, kind, namespace, name, fingerprint].
	annotationInventory = keys.StatePrefix + "inventory"
	// maxInventoryBytes leaves the rest of Kubernetes' 256 KiB to the Source's other annotations.
	maxInventoryBytes = 224 << 10
	maxUnpackedBytes  = 16 << 20
)

// An inventory lists what a Source has applied or is about to. Where the API server stores a
// resource otherwise than its manifest has it, say with defaults, the value is the stored form's
// fingerprint. That is how a restarted hub tells defaults from edits without writing.
type inventory map[folder.ID]string

func (inv inventory) sorted() []folder.ID {
	return slices.SortedFunc(maps.Keys(inv), folder.ID.Compare)
}

func (inv inventory) has(id folder.ID) bool {
	_, listed := inv[id]
	return listed
}

// add lists the resources that are new, unless another Source holds them.
func (inv inventory) add(desired []*desiredResource) {
	for _, d := range desired {
		if !inv.has(d.id) && d.heldBy == "" {
			inv[d.id] = ""
		}
	}
}

func decodeInventory(text string) (inventory, error) {
	inv := inventory{}
	if text == "" {
		return inv, nil
	}
	var rows [][5]string
	unzip, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(text)))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(unzip, maxUnpackedBytes)).Decode(&rows)
	}
	if err != nil {
		return nil, fmt.Errorf("the annotation %s is damaged (remove it to start a new inventory): %w", annotationInventory, err)
	}
	for _, row := range rows {
		inv[folder.ID{GroupKind: schema.GroupKind{Group: row[0], Kind: row[1]}, Namespace: row[2], Name: row[3]}] = row[4]
	}
	return inv, nil
}

var errInventoryTooLarge = fmt.Errorf("the inventory is larger than the limit of %d KiB: split the folder between Sources", maxInventoryBytes>>10)

// encode fails if the names alone are past the limit. Fingerprints only save requests, so they
// are left out where they do not fit.
func (inv inventory) encode() (string, error) {
	if len(inv) == 0 {
		return "", nil
	}
	ids := inv.sorted()
	for _, fingerprints := range []inventory{inv, nil} {
		rows := make([][5]string, len(ids))
		for i, id := range ids {
			rows[i] = [5]string{id.Group, id.Kind, id.Namespace, id.Name, fingerprints[id]}
		}
		var packed bytes.Buffer
		zip := gzip.NewWriter(&packed)
		if err := errors.Join(json.NewEncoder(zip).Encode(rows), zip.Close()); err != nil {
			return "", err
		}
		if text := base64.StdEncoding.EncodeToString(packed.Bytes()); len(text) <= maxInventoryBytes {
			return text, nil
		}
	}
	return "", errInventoryTooLarge
}
