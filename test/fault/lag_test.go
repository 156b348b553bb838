package fault_test

import (
	"bytes"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

// brokenEdition is the edition of a Composition that never becomes Healthy.
const brokenEdition = 0

// lagFrom holds back the watches of a resource that begin from now on, from the first event that has
// the text until caughtUp is closed.
func lagFrom(resource, text string, caughtUp <-chan struct{}, watching chan<- struct{}) trap {
	return func(w http.ResponseWriter, r *http.Request, forward http.HandlerFunc) {
		if path.Base(r.URL.Path) == resource && r.URL.Query().Get("watch") == "true" {
			w = laggard{w, []byte(text), caughtUp}
			select {
			case watching <- struct{}{}:
			default:
			}
		}
		forward(w, r)
	}
}

type laggard struct {
	http.ResponseWriter
	from     []byte
	caughtUp <-chan struct{}
}

func (l laggard) Write(p []byte) (int, error) {
	if bytes.Contains(p, l.from) {
		<-l.caughtUp
	}
	return l.ResponseWriter.Write(p)
}

func (l laggard) Unwrap() http.ResponseWriter { return l.ResponseWriter }

// lagHub keeps the hub's cache of a resource from seeing the first event that has the text, and all
// after it, until catchUp is called or the test ends.
func lagHub(t *testing.T, resource, text string) (catchUp func()) {
	t.Helper()
	hub, caughtUp, watching := fleet.hub.taps[0], make(chan struct{}), make(chan struct{}, 1)
	catchUp = sync.OnceFunc(func() { close(caughtUp) })
	t.Cleanup(func() {
		hub.setTrap(nil)
		catchUp()
	})
	hub.addTrap(lagFrom(resource, text, caughtUp, watching))
	hub.endWatches(resource)
	testenv.Eventually(t, func() error { return testenv.Expect(len(watching) > 0, "the hub does not watch %s", resource) })
	return catchUp
}

func TestANewClaimAvoidsAnUndoneRevisionThoughTheHubsCacheLags(t *testing.T) {
	w := newTeam(t)
	old := parcel{name: "old", environment: hasty, spokes: []string{push}, parts: 1, release: "good"}
	w.ask(old)
	w.settle(w.expectAllRunning)

	catchUp := lagHub(t, "environments", `"state":"Undone"`)
	env.Hub.Applyf(t, composition, hasty, brokenEdition)
	env.Hub.Wait(t, testenv.Environment.Named(hasty), func(r testenv.Resource) error {
		return testenv.Expect(strings.Contains(r.Str("status.revisions"), "Undone"), "no revision is Undone")
	})
	fresh := old
	fresh.name = "fresh"
	w.ask(fresh)
	env.Hub.WaitField(t, fresh.ref(), "status.delivered", fresh.release)
	delivered := env.Spoke(push).List(t, testenv.ConfigMap, "parcel="+fresh.name)
	must(t, field(delivered[0], "data.edition", editions[hasty]))

	catchUp()
	w.editComposition(hasty)
	w.settle(w.expectAllRunning)
	w.withdrawAll()
	w.settle(w.expectAllRunning)
}

func TestConnectionSecretsGoWithTheirOwnersThoughTheHubsCacheLags(t *testing.T) {
	const name, connection = "secretive", "connection.crossplane.io/v1alpha1"
	bareComposition(t, name, "")

	for _, c := range []struct{ owner, claim, unseen string }{{"XParcel", "first", connection}, {"Parcel", "second", "second-access"}} {
		t.Run(c.owner, func(t *testing.T) {
			w := newTeam(t)
			lagHub(t, "secrets", c.unseen)
			env.Hub.Applyf(t, `
apiVersion: fault.test/v1
kind: Parcel
metadata: {name: %[1]s, namespace: %[2]s}
spec: {compositionRef: {name: %[3]s}, writeConnectionSecretToRef: {name: %[1]s-access}}`, c.claim, patient, name)
			owned := func(s testenv.Resource) bool { return s.Str("metadata.ownerReferences[0].kind") == c.owner }
			testenv.Eventually(t, func() error {
				return testenv.Expect(slices.ContainsFunc(env.Hub.List(t, testenv.Secret, ""), owned), "the secret has not been written")
			})

			w.withdraw(parcel{name: c.claim, environment: patient})
			w.settle(w.expectAllRunning)
			for _, s := range env.Hub.List(t, testenv.Secret, "") {
				if s.Str("type") == connection {
					t.Errorf("%s is left", s.Ref())
				}
			}
		})
	}
}
