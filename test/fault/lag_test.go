package fault_test

import (
	"bytes"
	"net/http"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/axle-hub/axle/internal/testenv"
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

func TestANewClaimAvoidsAnUndoneRevisionThoughTheHubsCacheLags(t *testing.T) {
	w := newTeam(t)
	old := parcel{name: "old", environment: hasty, spokes: []string{push}, parts: 1, release: "good"}
	w.ask(old)
	w.settle(w.expectAllRunning)

	hub, caughtUp, watching := fleet.hub.taps[0], make(chan struct{}), make(chan struct{}, 1)
	catchUp := sync.OnceFunc(func() {
		hub.setTrap(nil)
		close(caughtUp)
	})
	defer catchUp()
	hub.setTrap(lagFrom("environments", `"state":"Undone"`, caughtUp, watching))
	hub.expireWatches()
	testenv.Eventually(t, func() error { return testenv.Expect(len(watching) > 0, "the hub does not watch Environments") })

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
