package subprocess

import (
	"errors"
	"io/fs"
	"path"
	"time"
)

type operation int

const (
	opLstat operation = iota + 1
	opReadLink
	opReadDir
	opReadFile
)

// A request is a child's call on its parent's file system.
type request struct {
	Op   operation
	Name string
}

type reply struct {
	Data    []byte
	Entries []entry
	Error   string
	Missing bool
}

func (r request) serve(files fs.FS) reply {
	got, err := r.read(files)
	if err != nil {
		return reply{Error: err.Error(), Missing: errors.Is(err, fs.ErrNotExist)}
	}
	return got
}

func (r request) read(files fs.FS) (got reply, err error) {
	switch r.Op {
	case opLstat:
		info, err := fs.Lstat(files, r.Name)
		if err != nil {
			return got, err
		}
		got.Entries = []entry{entryOf(info)}
	case opReadLink:
		target, err := fs.ReadLink(files, r.Name)
		return reply{Data: []byte(target)}, err
	case opReadDir:
		listed, err := fs.ReadDir(files, r.Name)
		if err != nil {
			return got, err
		}
		for _, e := range listed {
			info, err := e.Info()
			if err != nil {
				return got, err
			}
			got.Entries = append(got.Entries, entryOf(info))
		}
	case opReadFile:
		got.Data, err = fs.ReadFile(files, r.Name)
	}
	return got, err
}

func (r reply) err() error {
	switch {
	case r.Missing:
		return notExistError(r.Error)
	case r.Error != "":
		return errors.New(r.Error)
	}
	return nil
}

type notExistError string

func (m notExistError) Error() string { return string(m) }
func (notExistError) Unwrap() error   { return fs.ErrNotExist }

// parentFS is the parent's files as the child sees them. They are read whole, by one goroutine.
// It implements fs.ReadLinkFS, fs.ReadDirFS and fs.ReadFileFS.
type parentFS struct {
	ask func(request) reply
	// known caches the results of Lstat, which would otherwise take a request for each element of each path.
	known map[string]entry
}

// Open is not supported: fs.ReadFile, fs.ReadDir, fs.Lstat and fs.ReadLink do without it.
func (p *parentFS) Open(name string) (fs.File, error) {
	return nil, &fs.PathError{Op: "open", Path: name, Err: errors.ErrUnsupported}
}

func (p *parentFS) Lstat(name string) (fs.FileInfo, error) {
	if _, ok := p.known[name]; !ok {
		got := p.ask(request{opLstat, name})
		if err := got.err(); err != nil {
			return nil, err
		}
		p.known[name] = got.Entries[0]
	}
	return p.known[name], nil
}

func (p *parentFS) ReadLink(name string) (string, error) {
	got := p.ask(request{opReadLink, name})
	return string(got.Data), got.err()
}

func (p *parentFS) ReadDir(name string) ([]fs.DirEntry, error) {
	got := p.ask(request{opReadDir, name})
	entries := make([]fs.DirEntry, len(got.Entries))
	for i, e := range got.Entries {
		entries[i], p.known[path.Join(name, e.Base)] = fs.FileInfoToDirEntry(e), e
	}
	return entries, got.err()
}

func (p *parentFS) ReadFile(name string) ([]byte, error) {
	got := p.ask(request{opReadFile, name})
	if got.Data == nil {
		got.Data = []byte{} // gob turns an empty file into nil, which libraries take for none
	}
	return got.Data, got.err()
}

// An entry is an fs.FileInfo that can be sent.
type entry struct {
	Base  string
	Bytes int64
	Bits  fs.FileMode
}

func entryOf(info fs.FileInfo) entry { return entry{info.Name(), info.Size(), info.Mode()} }

func (e entry) Name() string       { return e.Base }
func (e entry) Size() int64        { return e.Bytes }
func (e entry) Mode() fs.FileMode  { return e.Bits }
func (e entry) ModTime() time.Time { return time.Time{} }
func (e entry) IsDir() bool        { return e.Bits.IsDir() }
func (e entry) Sys() any           { return nil }
