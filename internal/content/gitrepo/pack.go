package gitrepo

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/storage/memory"
)

// ErrTooLarge means that a commit is past the Pool's limit.
var ErrTooLarge = errors.New("the repository is too large")

const (
	// objectOverhead is about what an object takes in memory beside its content. Counting it bounds a
	// commit of very many tiny files.
	objectOverhead = 256
	// treeFactor is how many times its size a folder's listing takes once it has also been decoded.
	treeFactor = 4
	// maxListingBytes bounds each object that is decoded whole. A folder of 100,000 files is below it.
	maxListingBytes = 8 << 20
)

func tooLarge(limit int64) error {
	return fmt.Errorf("%w: the limit is %.4g MiB", ErrTooLarge, float64(limit)/(1<<20))
}

// An unpacker reads a pack, and counts each object against the limit before it allocates it. It replaces go-git's
// parser, which has no limit, and holds the pack and several copies of each object.
type unpacker struct {
	objects     *memory.Storage
	limit, size int64

	byOffset map[int64]*packedObject
	// waiting are the deltas whose base has yet to come.
	waiting map[base][]delta
}

// A base is named by its offset in the pack, or by its hash.
type base struct {
	offset int64
	hash   plumbing.Hash
}

type delta struct {
	offset       int64
	instructions []byte
}

// unpack reads a pack as it arrives, and returns its objects and about what they take in memory.
func unpack(pack io.Reader, limit int64) (*memory.Storage, int64, error) {
	u := &unpacker{objects: memory.NewStorage(), limit: limit, byOffset: map[int64]*packedObject{}, waiting: map[base][]delta{}}
	scanner := packfile.NewScanner(pack)
	_, count, err := scanner.Header()
	for ; err == nil && count > 0; count-- {
		err = u.next(scanner)
	}
	if err == nil {
		_, err = scanner.Checksum()
	}
	if err == nil && len(u.waiting) > 0 {
		err = errors.New("a delta has no base")
	}
	if err != nil && !errors.Is(err, ErrTooLarge) {
		err = fmt.Errorf("unpack: %w", err)
	}
	return u.objects, u.size, err
}

func (u *unpacker) next(scanner *packfile.Scanner) error {
	header, err := scanner.NextObjectHeader()
	if err != nil {
		return err
	}
	if err := u.count(header.Type, uint64(header.Length)); err != nil {
		return err
	}
	content := bytes.NewBuffer(make([]byte, 0, header.Length))
	if _, _, err := scanner.NextObject(content); err != nil {
		return err
	}
	if !header.Type.IsDelta() {
		return u.resolve(u.add(header.Offset, header.Type, content.Bytes()))
	}
	key := base{header.OffsetReference, header.Reference}
	u.waiting[key] = append(u.waiting[key], delta{header.Offset, content.Bytes()})
	known := u.byOffset[key.offset]
	if known == nil {
		known, _ = u.objects.Objects[key.hash].(*packedObject)
	}
	if known == nil {
		return nil
	}
	return u.resolve(known)
}

func (u *unpacker) count(kind plumbing.ObjectType, size uint64) error {
	if size > uint64(u.limit) {
		return tooLarge(u.limit)
	}
	if kind != plumbing.BlobObject && !kind.IsDelta() && size > maxListingBytes {
		return fmt.Errorf("%w: a %s is larger than the limit of %d MiB", ErrTooLarge, kind, maxListingBytes>>20)
	}
	if kind == plumbing.TreeObject {
		size *= treeFactor
	}
	if u.size += int64(size) + objectOverhead; u.size > u.limit {
		return tooLarge(u.limit)
	}
	return nil
}

func (u *unpacker) add(offset int64, kind plumbing.ObjectType, content []byte) *packedObject {
	object := &packedObject{offset: offset, kind: kind, hash: plumbing.ComputeHash(kind, content), content: content}
	u.byOffset[offset], u.objects.Objects[object.hash] = object, object
	return object
}

// resolve applies the deltas that wait for an object, and then those that wait for their results.
func (u *unpacker) resolve(first *packedObject) error {
	for ready := []*packedObject{first}; len(ready) > 0; ready = ready[1:] {
		from := ready[0]
		for _, key := range []base{{offset: from.offset}, {hash: from.hash}} {
			for _, d := range u.waiting[key] {
				content, err := u.patch(from, d.instructions)
				if err != nil {
					return err
				}
				ready = append(ready, u.add(d.offset, from.kind, content))
			}
			delete(u.waiting, key)
		}
	}
	return nil
}

func (u *unpacker) patch(from *packedObject, instructions []byte) ([]byte, error) {
	// A delta starts with the sizes of its base and of its result.
	sizes := bytes.NewReader(instructions)
	_, baseErr := binary.ReadUvarint(sizes)
	size, sizeErr := binary.ReadUvarint(sizes)
	if err := errors.Join(baseErr, sizeErr); err != nil {
		return nil, err
	}
	u.size -= objectOverhead // It was counted for the delta already.
	if err := u.count(from.kind, size); err != nil {
		return nil, err
	}
	content, err := packfile.PatchDelta(from.content, instructions)
	return bytes.Clone(content), err // without the spare half of a buffer that grew
}

// packedObject is a plumbing.EncodedObject that is only read, and takes its content without copying it.
type packedObject struct {
	plumbing.EncodedObject
	offset  int64
	kind    plumbing.ObjectType
	hash    plumbing.Hash
	content []byte
}

func (p *packedObject) Hash() plumbing.Hash       { return p.hash }
func (p *packedObject) Type() plumbing.ObjectType { return p.kind }
func (p *packedObject) Size() int64               { return int64(len(p.content)) }
func (p *packedObject) Reader() (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(p.content)), nil
}
