package converge

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/converge/health"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// describe reports on the resource as deliver left it.
func (p *pass) describe(problem *Problem) (Report, error) {
	problem = p.unlessInVain(problem)
	r := Report{Current: p.verdict.current, Drifted: p.drifted(), Problem: problem}
	if p.readOnly() && p.verdict.unmarked && !p.plan.ReportOnly {
		r.Current = false // So the applying engine comes to look.
	}
	healthRule, healthErr := health.Compile(p.plan.HealthRule)
	readyRule, readyErr := health.Compile(p.plan.ReadyRule)
	if readyErr != nil {
		r.Problem = cmp.Or(r.Problem, &Problem{InvalidDesired, "the readiness rule is not valid: " + p.quote(readyErr)})
	}

	var err error
	switch {
	case healthErr != nil:
		r.Health = Health{Unknown, "the health rule is not valid: " + p.quote(healthErr)}
		r.Problem = cmp.Or(r.Problem, &Problem{InvalidDesired, r.Health.Message})
	case p.unwatched != nil:
		r.Health = Health{Unknown, p.unwatched.Error()}
	default:
		if r.Health, err = p.health(healthRule, problem); err != nil {
			return Report{}, err
		}
	}
	if p.live != nil {
		if readyRule != nil {
			r.RuleReady, _ = readyRule.Holds(p.live.Object) // A field that is not there yet means not ready.
		}
		if r.Details, err = p.details(); err != nil {
			return Report{}, err
		}
		r.Live, r.Unredacted = p.mirror()
		if others := otherHolders(p.live, p.plan.Name); len(others) > 0 {
			r.Holders = others
		}
	}
	if p.unwatched != nil {
		r.Problem = cmp.Or(r.Problem, &Problem{CannotObserve, p.unwatched.Error()})
	}
	return r, nil
}

// quote returns the text of an error that may repeat a part of what the Object asks for.
func (p *pass) quote(err error) string {
	if p.plan.Withheld {
		err = redact.Error(err)
	}
	return err.Error()
}

// mirror returns Report.Live and Report.Unredacted.
func (p *pass) mirror() (live, unredacted json.RawMessage) {
	shown := &unstructured.Unstructured{Object: maps.Clone(p.live.Object)}
	shown.Object["metadata"] = maps.Clone(field.Map(p.live.Object, "metadata"))
	shown.SetManagedFields(nil)
	if annotations := shown.GetAnnotations(); annotations[lastApplied] != "" {
		// It repeats a whole manifest, which may be an older one with older secrets.
		delete(annotations, lastApplied)
		shown.SetAnnotations(annotations)
	}
	plain := encode(shown.Object)
	if len(p.plan.secret) == 0 {
		return plain, nil
	}
	hidden := shown.DeepCopy().Object
	p.secrets.Resource(hidden, p.plan.public)
	if live = encode(hidden); p.plan.Reveal && !bytes.Equal(live, plain) {
		unredacted = plain
	}
	return live, unredacted
}

// details reads the connection details that exist.
func (p *pass) details() (map[string][]byte, error) {
	var values map[string][]byte
	for _, d := range p.plan.Details {
		from, err := p.detailSource(d.Target)
		if cluster.Denied(err) {
			p.unwatched = cmp.Or(p.unwatched, err)
		} else if err != nil {
			return nil, err
		}
		if value, ok := detailIn(from, d); ok {
			if values == nil {
				values = map[string][]byte{}
			}
			values[d.Key] = value
		}
	}
	return values, nil
}

func (p *pass) detailSource(t Target) (*unstructured.Unstructured, error) {
	kind, err := p.engine.client.Kind(p.ctx, t.gvk())
	if errors.Is(err, cluster.ErrNoKind) {
		if !p.delegated() {
			p.watchCRDs()
		}
		return nil, nil
	} else if err != nil {
		return nil, failed("look up the kind of", t, err)
	}
	ref := kind.Ref(t.Namespace, t.Name)
	if ref == p.ref {
		return p.live, nil
	}
	if p.delegated() {
		from, err := p.engine.client.Get(p.ctx, ref)
		return from, failed("read", ref, err)
	}
	from, watched, err := p.await(ref)
	if err == nil && !watched && p.unwatched == nil {
		p.unwatched = fmt.Errorf("watch %s: the cluster refuses", ref)
	}
	return from, err
}

func detailIn(from *unstructured.Unstructured, d Detail) ([]byte, bool) {
	path, err := field.Parse(d.FieldPath)
	if err != nil || from == nil {
		return nil, false
	}
	switch value := field.Get(from.Object, path...).(type) {
	case nil:
		return nil, false
	case string:
		if d.is(secretKind) && path[0] == "data" {
			raw, err := base64.StdEncoding.DecodeString(value)
			return raw, err == nil
		}
		return []byte(value), true
	default:
		return encode(value), true
	}
}
