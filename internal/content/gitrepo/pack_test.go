package gitrepo

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

// record is one object as a pack holds it. A delta names its base by hash.
func record(kind plumbing.ObjectType, base, content []byte) []byte {
	out := bytes.NewBuffer(binary.AppendUvarint([]byte{0x80 | byte(kind)<<4 | byte(len(content)&15)}, uint64(len(content)>>4)))
	if base != nil {
		hash := plumbing.ComputeHash(plumbing.BlobObject, base)
		out.Write(hash[:])
	}
	z, _ := zlib.NewWriterLevel(out, zlib.BestSpeed)
	_, _ = z.Write(content)
	_ = z.Close()
	return out.Bytes()
}

func packOf(records ...[]byte) io.Reader {
	pack := slices.Concat(binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), uint32(len(records))), slices.Concat(records...))
	sum := sha1.Sum(pack)
	return io.MultiReader(bytes.NewReader(pack), bytes.NewReader(sum[:])) // as from the network, it cannot seek
}

func TestDeltasMayComeBeforeTheirBases(t *testing.T) {
	a := bytes.Repeat([]byte("one line\n"), 20)
	b, c := slices.Concat(a, []byte("b")), slices.Concat(a, []byte("bc"))
	deltas := [][]byte{record(plumbing.REFDeltaObject, b, packfile.DiffDelta(b, c)), record(plumbing.REFDeltaObject, a, packfile.DiffDelta(a, b))}
	objects, _, err := unpack(packOf(append(deltas, record(plumbing.BlobObject, nil, a))...), 1<<20)
	if err != nil || objects.HasEncodedObject(plumbing.ComputeHash(plumbing.BlobObject, c)) != nil {
		t.Errorf("the last of the chain is missing: %v", err)
	}
	if _, _, err := unpack(packOf(deltas...), 1<<20); err == nil || !strings.Contains(err.Error(), "no base") {
		t.Errorf("got %v", err)
	}
}

func TestAPackTakesNoMoreMemoryThanItIsCountedAs(t *testing.T) {
	const limit = 16 << 20
	block := make([]byte, 1<<16)
	// Each 0x80 copies the whole block.
	bomb := slices.Concat(binary.AppendUvarint(binary.AppendUvarint(nil, 1<<16), 1<<30), bytes.Repeat([]byte{0x80}, 1<<14))
	for name, c := range map[string]struct {
		pack  io.Reader
		want  string
		bytes uint64
	}{
		"within the limit": {packOf(record(plumbing.BlobObject, nil, make([]byte, 15<<20))), "<nil>", limit},
		"a huge file":      {packOf(record(plumbing.BlobObject, nil, make([]byte, limit))), "limit is 16 MiB", 1 << 20},
		"a delta":          {packOf(record(plumbing.BlobObject, nil, block), record(plumbing.REFDeltaObject, block, bomb)), "limit is 16 MiB", 1 << 20},
		"a huge folder":    {packOf(record(plumbing.TreeObject, nil, make([]byte, limit/treeFactor))), "limit is 16 MiB", 1 << 20},
		"a huge commit":    {packOf(record(plumbing.CommitObject, nil, make([]byte, maxListingBytes+1))), "a commit is larger than the limit of 8 MiB", 1 << 20},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _, err := unpack(c.pack, limit)
		runtime.ReadMemStats(&after)
		if took := after.TotalAlloc - before.TotalAlloc; took > c.bytes || !strings.Contains(fmt.Sprint(err), c.want) || err != nil && !errors.Is(err, ErrTooLarge) {
			t.Errorf("%s: took %d KiB and gave %v, want %q", name, took>>10, err, c.want)
		}
	}
}

func TestThePoolKeepsNoMoreThanItsLimit(t *testing.T) {
	p := NewPool(t.Context(), 100)
	for ref, size := range map[string]int64{"small": 10, "large": 60} {
		p.trees[treeKey{ref: ref}] = &Tree{size: size}
	}
	if p.evictFor(50); len(p.trees) != 1 || p.trees[treeKey{ref: "small"}] == nil {
		t.Errorf("it keeps %v", p.trees)
	}
}
