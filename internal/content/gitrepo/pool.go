package gitrepo

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"sync"
	"time"
	"weak"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"golang.org/x/sync/singleflight"
)

const (
	listTimeout  = 20 * time.Second
	fetchTimeout = 2 * time.Minute
	// maxListBytes bounds a list of references: about 200,000 of them.
	maxListBytes = 16 << 20
	// cacheTTL is how long a list or a commit waits in memory for a repository's other readers.
	cacheTTL = 5 * time.Minute
	// After a commit larger than largeCommit is fetched, the memory of the one that it replaced is returned to the
	// system at once. A build's process is about to need it, and the garbage collector would wait until the heap
	// had doubled.
	largeCommit = 16 << 20
)

// A Pool lets the readers of one repository share its list of references and its fetches. Only
// readers with the same URL and credentials share, so none gains from another's access.
type Pool struct {
	ctx   context.Context
	limit int64
	calls singleflight.Group

	// OnFetch, if set, is called for each commit that is downloaded.
	OnFetch func()

	mu    sync.Mutex
	lists map[remoteKey]*refList
	trees map[treeKey]*Tree
	// busy holds the remotes that have asked for a pause, and tokens those of GitHub Apps.
	busy   map[remoteKey]*BusyError
	tokens map[remoteKey]*string
}

type remoteKey = [sha256.Size]byte

// A treeKey names a ref and not a commit, so that a busy branch holds one commit at a time.
type treeKey struct {
	remote remoteKey
	ref    string
}

type refList struct {
	refs *packp.AdvRefs
	err  error
	at   time.Time // when the request started
}

// Head is the commit that a ref pointed to.
type Head struct {
	Ref    string
	Commit string
	// At is a time before which every push to the ref is included.
	At time.Time
}

// NewPool returns a Pool whose transfers end with ctx, and that refuses a commit which unpacks to
// more than limit bytes.
func NewPool(ctx context.Context, limit int64) *Pool {
	return &Pool{
		ctx: ctx, limit: limit, lists: map[remoteKey]*refList{}, trees: map[treeKey]*Tree{},
		busy: map[remoteKey]*BusyError{}, tokens: map[remoteKey]*string{},
	}
}

// Resolve finds the commit of a branch, a tag or a full commit hash. It asks the server unless
// another reader has done so since notBefore.
func (p *Pool) Resolve(ctx context.Context, r Remote, ref string, notBefore time.Time) (Head, error) {
	if plumbing.IsHash(ref) {
		return Head{Ref: ref, Commit: plumbing.NewHash(ref).String(), At: time.Now()}, nil
	}
	key := r.key()
	list := cacheGet(p, p.lists, key)
	// A request that was already under way may have started before notBefore, and is then repeated.
	for list == nil || list.at.Before(notBefore) {
		var err error
		list, err = doOnce(ctx, p, "list"+string(key[:]), func() (*refList, error) {
			fresh := &refList{at: time.Now()}
			fresh.refs, fresh.err = withSession(p, r, listTimeout, maxListBytes,
				func(ctx context.Context, s session) (*packp.AdvRefs, error) {
					return s.AdvertisedReferencesContext(ctx)
				})
			cacheSet(p, p.lists, key, fresh, cacheTTL)
			return fresh, nil
		})
		if err != nil {
			return Head{}, err
		}
	}
	if list.err != nil {
		return Head{}, list.err
	}
	commit, err := resolve(list.refs, ref)
	if err != nil {
		return Head{}, err
	}
	return Head{Ref: ref, Commit: commit.String(), At: list.at}, nil
}

// Fetch returns the files of a commit.
func (p *Pool) Fetch(ctx context.Context, r Remote, head Head) (*Tree, error) {
	key := treeKey{r.key(), head.Ref}
	return doOnce(ctx, p, "fetch"+string(key.remote[:])+head.Commit, func() (*Tree, error) {
		if tree := cacheGet(p, p.trees, key); tree != nil && tree.Commit == head.Commit {
			return tree, nil
		}
		cacheDelete(p, p.trees, key) // the ref's earlier commit must not stay beside the new one
		tree, err := withSession(p, r, fetchTimeout, p.limit+maxListBytes, func(ctx context.Context, s session) (*Tree, error) {
			return fetch(ctx, s, plumbing.NewHash(head.Commit), p.limit)
		})
		if err != nil {
			return nil, err
		}
		p.evictFor(tree.size)
		cacheSet(p, p.trees, key, tree, cacheTTL)
		if tree.size > largeCommit {
			debug.FreeOSMemory()
		}
		if p.OnFetch != nil {
			p.OnFetch()
		}
		return tree, nil
	})
}

// evictFor drops the largest cached commits until the rest, and a new one of this size, fit the limit together.
func (p *Pool) evictFor(size int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	smallestFirst := func(a, b treeKey) int { return cmp.Compare(p.trees[a].size, p.trees[b].size) }
	for _, key := range slices.SortedFunc(maps.Keys(p.trees), smallestFirst) {
		if size += p.trees[key].size; size > p.limit {
			delete(p.trees, key)
		}
	}
}

// withSession connects to the server, unless that has asked for a pause, and runs do with a deadline.
func withSession[T any](p *Pool, r Remote, timeout time.Duration, limit int64, do func(context.Context, session) (*T, error)) (*T, error) {
	key := r.key()
	if busy := cacheGet(p, p.busy, key); busy != nil && time.Now().Before(busy.Until) {
		return nil, busy
	}
	ctx, cancel := context.WithTimeout(p.ctx, timeout)
	defer cancel()
	var result *T
	s, err := p.dial(ctx, r, limit)
	if err == nil {
		result, err = do(ctx, s)
		_ = s.Close() // the result stands either way
	}
	switch busy, isBusy := errors.AsType[*BusyError](err); {
	case isBusy:
		cacheSet(p, p.busy, key, busy, time.Until(busy.Until))
		return nil, busy
	case errors.Is(err, ErrDenied):
		cacheDelete(p, p.tokens, key) // It may have been revoked.
	case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, fmt.Errorf("the git server did not finish its answer within %s", timeout)
	}
	return result, err
}

// dial is Remote.dial, with an installation's token as the password if the remote has a GitHub App.
func (p *Pool) dial(ctx context.Context, r Remote, limit int64) (session, error) {
	if r.GitHubApp == (GitHubApp{}) {
		return r.dial(ctx, limit)
	}
	token := cacheGet(p, p.tokens, r.key())
	if token == nil {
		fresh, life, err := r.installationToken(ctx)
		if err != nil {
			return nil, err
		}
		token = &fresh
		cacheSet(p, p.tokens, r.key(), token, life)
	}
	r.Username, r.Password = appUser, *token
	return r.dial(ctx, limit)
}

// doOnce runs do once for all concurrent callers with the same key. It keeps running if a caller gives up.
func doOnce[T any](ctx context.Context, p *Pool, key string, do func() (*T, error)) (*T, error) {
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case result := <-p.calls.DoChan(key, func() (any, error) { return do() }):
		value, _ := result.Val.(*T)
		return value, result.Err
	}
}

func cacheGet[K comparable, V any](p *Pool, m map[K]*V, key K) *V {
	p.mu.Lock()
	defer p.mu.Unlock()
	return m[key]
}

func cacheDelete[K comparable, V any](p *Pool, m map[K]*V, key K) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(m, key)
}

// cacheSet stores a value until ttl has passed, or another value replaces it.
func cacheSet[K comparable, V any](p *Pool, m map[K]*V, key K, value *V, ttl time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	m[key] = value
	kept := weak.Make(value) // the timer must not hold a replaced commit in memory
	time.AfterFunc(ttl, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if m[key] == kept.Value() {
			delete(m, key)
		}
	})
}
