package delivery_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

const (
	// planted starts every secret value of the suite. One that a test writes into an Object's manifest
	// starts with written, and may be found in specs. One that an Object asks to mirror starts with mirrored.
	planted  = "pl4nted-s3cret"
	written  = "wr1tten-s3cret"
	mirrored = "m1rrored-s3cret"
)

// emitted is all that the suite's hub and agents let out, by where.
var emitted = &record{texts: map[string]*strings.Builder{}, versions: map[string]int{}}

type record struct {
	mu    sync.Mutex
	texts map[string]*strings.Builder
	// versions counts those of each followed resource, by name.
	versions map[string]int
}

func (r *record) versionsOf(name string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.versions[name]
}

func (r *record) add(where string, value any) {
	text, ok := value.(string)
	if !ok {
		data, _ := json.Marshal(value)
		text = string(data)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.texts[where] == nil {
		r.texts[where] = &strings.Builder{}
	}
	r.texts[where].WriteString(text + "\n")
}

func (r *record) addProcess(t testenv.TB, who string, p *testenv.Process) {
	r.add("the log of "+who, p.Log())
	if p.Running() {
		r.add("the metrics of "+who, fmt.Sprint(p.Metrics(t)))
	}
}

// follow records every version of the resources, each given as plural.version.group, until t ends.
func (r *record) follow(t testenv.TB, c *testenv.Cluster, resources ...string) {
	factory := dynamicinformer.NewDynamicSharedInformerFactory(dynamic.NewForConfigOrDie(c.Config()), 0)
	for _, name := range resources {
		note := func(obj any) {
			u := obj.(*unstructured.Unstructured).DeepCopy()
			r.add("specs", u.Object["spec"])
			delete(u.Object, "spec")
			r.add(name+" on "+c.Name, u.Object)
			r.mu.Lock()
			defer r.mu.Unlock()
			r.versions[u.GetName()]++
		}
		resource, _ := schema.ParseResourceArg(name)
		_, err := factory.ForResource(*resource).Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc: note, UpdateFunc: func(_, obj any) { note(obj) },
		})
		if err != nil {
			t.Fatalf("%v", err)
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(cancel)
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
}

// find returns, by where, the text that leads up to the value, plain or in base64.
func (r *record) find(value string) map[string]string {
	r.mu.Lock()
	defer r.mu.Unlock()
	found := map[string]string{}
	for where, text := range r.texts {
		for _, form := range forms(value) {
			if before, _, ok := strings.Cut(text.String(), form); ok {
				found[where] = before[max(0, len(before)-300):] + form
			}
		}
	}
	return found
}

// forms returns a value, and what base64 makes of it at each of three offsets, without the
// characters at both ends that depend on its neighbours.
func forms(value string) []string {
	all := []string{value}
	for offset := range 3 {
		text := base64.RawStdEncoding.EncodeToString([]byte(strings.Repeat(" ", offset) + value))
		all = append(all, text[2*offset:len(text)-1])
	}
	return all
}

// search fails the suite if a secret value or a spoke's credential got out.
func (r *record) search(t testenv.TB) {
	r.addProcess(t, "the hub", env.Axle.Process)
	for _, value := range []string{planted, written, applier.BearerToken, observer.BearerToken} {
		for where, text := range r.find(value) {
			if value != written || where != "specs" {
				t.Errorf("a secret is in %s: %s", where, text)
			}
		}
	}
}

func encoded(value string) string { return base64.StdEncoding.EncodeToString([]byte(value)) }
