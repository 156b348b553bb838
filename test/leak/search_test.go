package leak_test

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

// A planted value has characters that each encoding treats in its own way. What comes before them is
// searched for, in two halves, and so is found however they are escaped.
type planted string

const awkward = `&"/ +`

func plant(label string) planted {
	sum := sha256.Sum256([]byte(label))
	return planted(fmt.Sprintf("Pl%xnT%x%s", sum[:3], sum[3:6], awkward))
}

// forms are what must not be found of the value, by name.
func (p planted) forms() map[string]string {
	core := strings.TrimSuffix(string(p), awkward)
	forms := map[string]string{
		"its head": core[:8], "its tail": core[8:], "upper case": strings.ToUpper(core), "hex": fmt.Sprintf("%x", core),
		"split": strings.Join(strings.Split(core, ""), "-"), "base32": base32.StdEncoding.EncodeToString([]byte(core[:15])),
		"SHA-256": fmt.Sprintf("%x", sha256.Sum256([]byte(p))),
	}
	for _, before := range []string{"", "app:"} {
		// Three bytes make four characters, and those at both ends depend on their neighbours.
		text := base64.StdEncoding.EncodeToString([]byte(before + core))
		forms["base64 after "+before] = text[2*len(before) : len(text)-4]
	}
	return forms
}

// outputs hold all the text that the programs have shown, by where it appeared.
type outputs struct {
	mu    sync.Mutex
	texts map[string][]string
}

func (o *outputs) add(where, text string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.texts == nil {
		o.texts = map[string][]string{}
	}
	o.texts[where] = append(o.texts[where], text)
}

// follow records, until t ends, each version of the Events and of every custom resource, without its spec.
func (o *outputs) follow(t *testing.T) {
	t.Helper()
	resources := []schema.GroupVersionResource{{Version: "v1", Resource: "events"}}
	for _, crd := range env.Hub.List(t, testenv.CRD, "") {
		if crd.GetDeletionTimestamp() == nil {
			resources = append(resources, schema.GroupVersionResource{Group: crd.Str("spec.group"), Version: crd.Str("status.storedVersions[0]"), Resource: crd.Str("spec.names.plural")})
		}
	}
	client := dynamic.NewForConfigOrDie(env.Hub.Config())
	for _, resource := range resources {
		w, err := client.Resource(resource).Watch(t.Context(), metav1.ListOptions{})
		if err != nil {
			t.Fatalf("watch %s: %v", resource, err)
		}
		go func() {
			for event := range w.ResultChan() {
				if u, ok := event.Object.(*unstructured.Unstructured); ok {
					delete(u.Object, "spec")
					text, _ := json.Marshal(u.Object)
					o.add(resource.Resource, string(text))
				}
			}
		}()
	}
}

func (o *outputs) addProcess(t *testing.T, who string, p *testenv.Process) {
	t.Helper()
	o.add("the log of "+who, p.Log())
	o.add("the metrics of "+who, fmt.Sprint(p.Metrics(t)))
}

// addCommand runs axle for its text, and for its JSON.
func (o *outputs) addCommand(t *testing.T, args ...string) {
	t.Helper()
	for _, args := range [][]string{args, append(args[:len(args):len(args)], "-o", "json")} {
		result := env.Run(t, args...)
		if result.Stdout == "" {
			t.Errorf("axle %s printed nothing to search: %s", args, result.Stderr)
		}
		o.add("axle "+args[0], result.Stdout+result.Stderr)
	}
}

// await waits until an output has had a text, which shows that it is being recorded.
func (o *outputs) await(t *testing.T, where, text string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		o.mu.Lock()
		defer o.mu.Unlock()
		return testenv.Expect(strings.Contains(strings.Join(o.texts[where], "\n"), text), "%s never had %q", where, text)
	})
}

// search fails the test for each output that has a value in any form.
func (o *outputs) search(t *testing.T, labels ...string) {
	t.Helper()
	o.mu.Lock()
	defer o.mu.Unlock()
	for where, texts := range o.texts {
		all := strings.Join(texts, "\n")
		for _, label := range labels {
			for name, form := range plant(label).forms() {
				if before, _, found := strings.Cut(all, form); found {
					t.Errorf("the secret %q (%s) is in %s: %s%s", label, name, where, before[max(0, len(before)-300):], form)
					break
				}
			}
		}
	}
}
