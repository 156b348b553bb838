package diff

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/axle-hub/axle/internal/content/folder"
	"github.com/axle-hub/axle/internal/content/manifest"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// The search for the inputs of Secrets may render this much. Inputs that are left then count as secret.
const (
	baseRenders      = 400
	rendersPerOrigin = 10
)

// A trace finds which inputs feed a Secret, by rendering again with other values for them. An input
// that feeds one in either state of the repository is secret in both.
type trace struct {
	opts   Options
	secret sets.Set[input]
	copies redact.Copies
}

// replayed predicts some origins again. editDoc and editValue change the resources and the charts' values.
// A chart that then fails is left out, and is named in failed. With no editValue, those that make Secrets are built as they are.
func (t *trace) replayed(ctx context.Context, s *survey, origins sets.Set[folder.ID], editDoc func(manifest.Document), editValue edit) (p *prediction, failed []unit, err error) {
	r := &replay{written: editedCopies(s.written, editDoc), units: slices.Clone(s.units), origins: origins}
	for i, u := range s.units {
		docs := u.docs
		values := runtime.DeepCopyJSON(s.charts[u.source.Name])
		if editValue != nil {
			u.editValues(values, editValue)
		}
		if !reflect.DeepEqual(values, s.charts[u.source.Name]) || editValue == nil && s.secretCharts.Has(u.source.Name) {
			if docs, err = u.rebuild(ctx, s.repo, values); err != nil {
				failed = append(failed, u)
			}
		}
		r.units[i].docs = editedCopies(docs, editDoc)
	}
	opts := t.opts
	opts.replay = r
	p, err = predict(ctx, s.repo, opts, s.earlier)
	return p, failed, err
}

// eachInput visits the values of all inputs.
func (s *survey) eachInput(visit func(in input, value any)) {
	look := func(in input, value any) any {
		if _, isSwitch := value.(bool); !isSwitch && !s.choices.Has(fmt.Sprint(value)) {
			visit(in, value)
		}
		return value
	}
	for _, d := range s.documents() {
		s.editInputs(d, look)
	}
	for _, u := range s.units {
		if s.secretCharts.Has(u.source.Name) {
			u.editValues(s.charts[u.source.Name], look)
		}
	}
}

// scrambling returns the edit that scrambles some inputs.
func (s *survey) scrambling(inputs sets.Set[input]) edit {
	return func(in input, value any) any {
		if inputs.Has(in) && !s.choices.Has(fmt.Sprint(value)) {
			return redact.Scramble(value)
		}
		return value
	}
}

// affected returns those of the origins whose Secrets differ when the inputs do. A render that then fails counts.
func (t *trace) affected(ctx context.Context, s *survey, origins []folder.ID, inputs []input) ([]folder.ID, error) {
	scramble := s.scrambling(sets.New(inputs...))
	editValue := scramble
	if len(inputs) == 0 {
		editValue = nil
	}
	p, _, err := t.replayed(ctx, s, sets.New(origins...), func(d manifest.Document) { s.editInputs(d, scramble) }, editValue)
	if err != nil {
		return nil, err
	}
	made := p.secretsByOrigin()
	return slices.DeleteFunc(slices.Clone(origins), func(id folder.ID) bool { return slices.Equal(made[id], s.made[id]) }), nil
}

// search adds the inputs of one state's Secrets. Claims of a kind mostly share theirs, so it searches
// with one origin and then checks all the others at once.
func (t *trace) search(ctx context.Context, s *survey) error {
	pending := slices.DeleteFunc(slices.SortedFunc(maps.Keys(s.made), folder.ID.Compare), func(id folder.ID) bool {
		return !s.templated.Has(id) || s.untraceable.Has(id)
	})
	if len(pending) == 0 {
		return nil
	}
	if len(s.secretCharts) > 0 {
		random, err := t.affected(ctx, s, pending, nil)
		if err != nil {
			return err
		}
		s.untraceable.Insert(random...)
	}
	all := sets.New[input]()
	s.eachInput(func(in input, _ any) { all.Insert(in) })
	budget := baseRenders + rendersPerOrigin*len(pending)

	var narrow func(origin folder.ID, inputs []input) error
	narrow = func(origin folder.ID, inputs []input) error {
		if len(inputs) == 1 || budget <= 0 {
			t.secret.Insert(inputs...)
			return nil
		}
		for half := range slices.Chunk(inputs, (len(inputs)+1)/2) {
			budget--
			differs, err := t.affected(ctx, s, []folder.ID{origin}, half)
			if err == nil && len(differs) > 0 {
				err = narrow(origin, half)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	for {
		pending = slices.DeleteFunc(pending, s.untraceable.Has)
		open := slices.SortedFunc(maps.Keys(all.Difference(t.secret)), input.compare)
		if len(open) == 0 || len(pending) == 0 {
			return nil
		}
		budget -= len(pending)
		var err error
		if pending, err = t.affected(ctx, s, pending, open); err != nil || len(pending) == 0 {
			return err
		}
		known := len(t.secret)
		if err := narrow(pending[0], open); err != nil {
			return err
		}
		if len(t.secret) == known { // Its inputs count only together.
			t.secret.Insert(open...)
		}
	}
}

// learn notes the values that are known to be secret, so that their copies are found.
func (t *trace) learn(s *survey) {
	add := func(values []string) {
		t.copies.Add(slices.DeleteFunc(slices.Clone(values), func(v string) bool { return v == knownLater })...)
	}
	for _, values := range s.made {
		add(values)
	}
	for _, d := range s.documents() {
		add(redact.ValuesOfSecrets(d.Object))
	}
	s.eachInput(func(in input, value any) {
		if t.secret.Has(in) {
			t.copies.Add(fmt.Sprint(value))
		}
	})
}

// control predicts some origins with every secret scrambled, and every copy of one.
func (t *trace) control(ctx context.Context, s *survey, origins sets.Set[folder.ID]) (*prediction, error) {
	byField := s.scrambling(t.secret)
	scramble := func(in input, value any) any {
		text, isText := value.(string)
		if t.secret.Has(in) || !isText {
			return byField(in, value)
		}
		lines := strings.Split(text, "\n")
		for i, line := range lines {
			if t.copies.In(line) {
				lines[i] = fmt.Sprint(redact.Scramble(line))
			}
		}
		return strings.Join(lines, "\n")
	}
	editDoc := func(d manifest.Document) {
		if s.untraceable.Has(folder.IDOf(d.Unstructured)) {
			s.editInputs(d, func(_ input, value any) any { return redact.Scramble(value) })
		} else {
			s.editInputs(d, scramble)
		}
		redact.ScrambleSecrets(d.Object)
	}
	p, failed, err := t.replayed(ctx, s, origins, editDoc, scramble)
	for _, u := range failed {
		s.withhold(u.docs)
	}
	return p, err
}
