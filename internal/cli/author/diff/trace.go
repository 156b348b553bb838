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

// A secretTracer finds which inputs feed a Secret, by rendering again with other values for them. An input
// that feeds one in either state of the repository is secret in both.
type secretTracer struct {
	secretInputs sets.Set[input]
	copies       redact.Copies
}

// predictAgain predicts some origins again. editDoc and editValue change the resources and the charts'
// values. A chart that then fails is left out, and is named in failed. With no editValue, those that make
// Secrets are built as they are.
func (s *secretSources) predictAgain(ctx context.Context, origins sets.Set[folder.ID], editDoc func(manifest.Document), editValue inputEdit) (p *prediction, failed []sourceFolder, err error) {
	folders := slices.Clone(s.folders)
	for i, f := range s.folders {
		docs := f.docs
		values := runtime.DeepCopyJSON(s.charts[f.source.Name])
		if editValue != nil {
			f.editValues(values, editValue)
		}
		if !reflect.DeepEqual(values, s.charts[f.source.Name]) || editValue == nil && s.secretCharts.Has(f.source.Name) {
			if docs, err = f.rebuild(ctx, s.repo, values); err != nil {
				failed = append(failed, f)
			}
		}
		folders[i].docs = editedCopies(docs, editDoc)
	}
	p = newPrediction(s.earlier)
	p.loadEdited(editedCopies(s.definitionsOnDisk, editDoc), folders, origins)
	return p, failed, p.predictFolders(ctx)
}

// eachInput visits the values of all inputs.
func (s *secretSources) eachInput(visit func(in input, value any)) {
	observe := func(in input, value any) any {
		if _, isSwitch := value.(bool); !isSwitch && !s.enumValues.Has(fmt.Sprint(value)) {
			visit(in, value)
		}
		return value
	}
	for _, d := range s.documents() {
		s.editInputs(d, observe)
	}
	for _, f := range s.folders {
		if s.secretCharts.Has(f.source.Name) {
			f.editValues(s.charts[f.source.Name], observe)
		}
	}
}

// scrambler returns the edit that scrambles some inputs.
func (s *secretSources) scrambler(inputs sets.Set[input]) inputEdit {
	return func(in input, value any) any {
		if inputs.Has(in) && !s.enumValues.Has(fmt.Sprint(value)) {
			return redact.Scramble(value)
		}
		return value
	}
}

// affectedOrigins returns those of the origins whose Secrets differ when the inputs do. A render that then fails counts.
func (s *secretSources) affectedOrigins(ctx context.Context, origins []folder.ID, inputs []input) ([]folder.ID, error) {
	scramble := s.scrambler(sets.New(inputs...))
	editValue := scramble
	if len(inputs) == 0 {
		editValue = nil
	}
	p, _, err := s.predictAgain(ctx, sets.New(origins...), func(d manifest.Document) { s.editInputs(d, scramble) }, editValue)
	if err != nil {
		return nil, err
	}
	made := p.secretsByOrigin()
	return slices.DeleteFunc(slices.Clone(origins), func(id folder.ID) bool { return slices.Equal(made[id], s.secretValues[id]) }), nil
}

// findSecretInputs adds the inputs of one state's Secrets. Claims of a kind mostly share theirs, so it searches
// with one origin and then checks all the others at once.
func (t *secretTracer) findSecretInputs(ctx context.Context, s *secretSources) error {
	pending := slices.DeleteFunc(slices.SortedFunc(maps.Keys(s.secretValues), folder.ID.Compare), func(id folder.ID) bool {
		return !s.templated.Has(id) || s.untraceable.Has(id)
	})
	if len(pending) == 0 {
		return nil
	}
	if len(s.secretCharts) > 0 {
		random, err := s.affectedOrigins(ctx, pending, nil)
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
			t.secretInputs.Insert(inputs...)
			return nil
		}
		for half := range slices.Chunk(inputs, (len(inputs)+1)/2) {
			budget--
			differs, err := s.affectedOrigins(ctx, []folder.ID{origin}, half)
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
		open := slices.SortedFunc(maps.Keys(all.Difference(t.secretInputs)), input.compare)
		if len(open) == 0 || len(pending) == 0 {
			return nil
		}
		budget -= len(pending)
		var err error
		if pending, err = s.affectedOrigins(ctx, pending, open); err != nil || len(pending) == 0 {
			return err
		}
		known := len(t.secretInputs)
		if err := narrow(pending[0], open); err != nil {
			return err
		}
		if len(t.secretInputs) == known { // No single input changes the Secret, but together they do.
			t.secretInputs.Insert(open...)
		}
	}
}

// collectSecretValues notes the values that are known to be secret, so that their copies are found.
func (t *secretTracer) collectSecretValues(s *secretSources) {
	add := func(values []string) {
		t.copies.Add(slices.DeleteFunc(slices.Clone(values), func(v string) bool { return v == knownOnceRendered })...)
	}
	for _, values := range s.secretValues {
		add(values)
	}
	for _, d := range s.documents() {
		add(redact.ValuesOfSecrets(d.Object))
	}
	s.eachInput(func(in input, value any) {
		if t.secretInputs.Has(in) {
			t.copies.Add(fmt.Sprint(value))
		}
	})
}

// predictScrambled predicts some origins with every secret scrambled, and every copy of one.
func (t *secretTracer) predictScrambled(ctx context.Context, s *secretSources, origins sets.Set[folder.ID]) (*prediction, error) {
	byField := s.scrambler(t.secretInputs)
	scramble := func(in input, value any) any {
		text, isText := value.(string)
		if t.secretInputs.Has(in) || !isText {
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
	p, failed, err := s.predictAgain(ctx, origins, editDoc, scramble)
	for _, f := range failed {
		s.markUntraceable(f.docs)
	}
	return p, err
}
