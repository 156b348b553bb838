//go:build integration

package store_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"reflect"
	"slices"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/client-go/dynamic"

	"github.com/axle-hub/axle/agent/internal/secrets"
	"github.com/axle-hub/axle/agent/internal/store"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

var env testenv.Env

func TestMain(m *testing.M) { env.Main(m, testenv.Options{NoHub: true}) }

// fixture is a store's namespace, behind a link that counts writes and can break.
type fixture struct {
	*testing.T
	client secrets.Client
	next   http.RoundTripper
	writes int
	// breakAt is the first write that gets no reply. It takes effect, and later ones do not.
	breakAt int
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{T: t}
	cfg := env.Hub.Config()
	cfg.QPS = -1
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper { f.next = next; return f })
	f.client = secrets.Client{Dynamic: dynamic.NewForConfigOrDie(cfg), Namespace: testenv.Name(t)}
	return f
}

func (f *fixture) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method == http.MethodGet {
		return f.next.RoundTrip(r)
	}
	if f.writes++; f.breakAt == 0 || f.writes < f.breakAt {
		return f.next.RoundTrip(r)
	}
	if f.writes == f.breakAt {
		if response, err := f.next.RoundTrip(r); err == nil {
			_ = response.Body.Close()
		}
	}
	return nil, errors.New("the link is broken")
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) load() *store.Store {
	f.Helper()
	s, err := store.Load(f.Context(), f.client, logr.Discard())
	f.must(err)
	return s
}

func (f *fixture) save(s *store.Store) error {
	return errors.Join(s.Flush(f.Context()), s.Prune(f.Context()))
}

func (f *fixture) secrets() []string {
	f.Helper()
	names, err := f.client.Names(f.Context(), "")
	f.must(err)
	return names
}

func (f *fixture) expectStored(want []converge.Desired) {
	f.Helper()
	if got := f.load().All(); !reflect.DeepEqual(got, want) {
		f.Fatalf("the spoke holds %v, want %v", revisions(got), revisions(want))
	}
}

func revisions(all []converge.Desired) (out []string) {
	for _, d := range all {
		out = append(out, d.Name+"@"+d.Revision)
	}
	return out
}

// desired has a manifest that compression cannot shrink below size.
func desired(name string, revision, size int) converge.Desired {
	noise := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(revision)}).Read(noise)
	return converge.Desired{
		Name:     name,
		Revision: fmt.Sprint(revision),
		Manifest: fmt.Appendf(nil, `{"data":"<%s>"}`, base64.StdEncoding.EncodeToString(noise)),
	}
}

func TestABatchOnASmallSpokeIsOneWrite(t *testing.T) {
	f := newFixture(t)
	s := f.load()
	s.Reset("dev")
	for revision := range 2 {
		f.writes = 0
		for i := range 50 {
			s.Put(desired(fmt.Sprint("object-", i), revision, 1000))
		}
		f.must(f.save(s))
	}
	again := f.load()
	f.must(f.save(again))
	if f.writes != 1 || again.Spoke() != "dev" {
		t.Errorf("a batch and a restart took %d writes, for spoke %q", f.writes, again.Spoke())
	}
	f.expectStored(s.All())
}

func TestAnyHistoryIsReadBackAndLeavesNothingBehind(t *testing.T) {
	f := newFixture(t)
	random := rand.New(rand.NewPCG(1, 2))
	s, model := f.load(), map[string]converge.Desired{"huge": desired("huge", 1, 1200<<10)}
	s.Put(model["huge"])
	for round := range 12 {
		for range 1 + random.IntN(8) {
			name := fmt.Sprint("object-", random.IntN(20))
			if random.IntN(4) == 0 {
				delete(model, name)
				s.Delete(name)
			} else {
				model[name] = desired(name, round, random.IntN(80<<10))
				s.Put(model[name])
			}
		}
		f.must(f.save(s))
		var want []converge.Desired
		for _, name := range slices.Sorted(maps.Keys(model)) {
			want = append(want, model[name])
		}
		f.expectStored(want)
		if round%3 == 0 {
			s = f.load()
		}
	}
	s.Reset("")
	f.must(f.save(s))
	if left := f.secrets(); len(left) > 0 {
		t.Errorf("an empty store leaves %v", left)
	}
}

func TestAFailureAtAnyWriteLeavesTheOldStateOrTheNew(t *testing.T) {
	f := newFixture(t)
	before := []converge.Desired{desired("a", 1, 200<<10), desired("b", 1, 10), desired("c", 1, 10)}
	after := []converge.Desired{desired("a", 2, 520<<10), desired("b", 2, 10)}
	fill := func(s *store.Store, all []converge.Desired) {
		s.Delete("c")
		for _, d := range all {
			s.Put(d)
		}
	}
	for n := 1; ; n++ {
		s := f.load()
		fill(s, before)
		f.must(f.save(s))

		fill(s, after)
		f.writes, f.breakAt = 0, n
		err := f.save(s)
		f.breakAt = 0
		if got := f.load().All(); !reflect.DeepEqual(got, before) && !reflect.DeepEqual(got, after) {
			t.Fatalf("a crash at write %d leaves %v", n, revisions(got))
		}

		f.must(f.save(s))
		f.expectStored(after)
		if names := f.secrets(); len(names) != 3 {
			t.Fatalf("after a failure at write %d there are %v, want the head and two parts", n, names)
		}
		if err == nil {
			if n < 5 {
				t.Fatalf("the change took only %d writes, so it tested little", n-1)
			}
			return
		}
	}
}

func TestAStoreThatWasDeletedIsWrittenAgainInFull(t *testing.T) {
	f := newFixture(t)
	s := f.load()
	s.Put(desired("paged", 1, 200<<10))
	f.must(f.save(s))
	for _, name := range f.secrets() {
		f.must(f.client.Delete(t.Context(), name))
	}
	s.Put(desired("small", 1, 10))
	f.must(f.save(s))
	f.expectStored(s.All())
}

func TestDamageCostsOnlyWhatIsDamaged(t *testing.T) {
	f := newFixture(t)
	s, small := f.load(), desired("small", 1, 10)
	s.Put(desired("paged", 1, 200<<10))
	s.Put(small)
	f.must(f.save(s))

	f.must(f.client.Delete(t.Context(), f.secrets()[1]))
	f.expectStored([]converge.Desired{small})

	env.Hub.Patch(t, testenv.Secret.In(f.client.Namespace, "axle-agent-store"), `data: {v1.json.gz: null, v2: e30=}`)
	f.expectStored([]converge.Desired{})
	s = f.load()
	s.Put(small)
	f.must(f.save(s))
	f.expectStored([]converge.Desired{small})
}
