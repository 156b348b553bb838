package generated

import (
	"slices"
	"text/template"
)

// A Resource is a resource that a chart has rendered.
type Resource interface {
	// Encoded returns it as JSON.
	Encoded() []byte
}

// A Keeper renders the charts of one holder with the values that they generated before. It renders each chart
// several times, so it belongs in the child process.
type Keeper struct {
	namespace string
	applied   fields
	// stored has the values of the last Record that no chart has used yet. next is the content of the next Record.
	stored, next record
}

// NewKeeper takes the last Record, and the namespace of resources that state none. Values that the
// Record lacks are looked for in applied, which are resources, as JSON, from a render that nothing recorded.
func NewKeeper(last Record, namespace string, applied [][]byte) (*Keeper, error) {
	stored, err := last.decode()
	return &Keeper{namespace: namespace, applied: fieldsOf(applied, namespace).decoded(), stored: stored}, err
}

// Record returns what the next Keeper needs. It must be stored before any of the resources is applied.
func (k *Keeper) Record() (Record, error) {
	return k.next.encode(slices.DeleteFunc(slices.Clone(k.stored.Values), func(v value) bool {
		return len(v.Places) == 0 || v.Places[0] == unusedPlace
	}))
}

// Render renders a chart, as often as it takes to give each stored value back to the field that it was in.
// generates is true if the chart generates any value.
//
// chart must render with the functions that it is given in place of its engine's own. Those are funcs, and the
// generating functions.
func Render[R Resource](k *Keeper, funcs template.FuncMap, chart func(template.FuncMap) ([]R, error)) (resources []R, generates bool, _ error) {
	r := &renderer{Keeper: k, funcs: funcs, chart: func(funcs template.FuncMap) (all []Resource, _ error) {
		rendered, err := chart(funcs)
		for _, resource := range rendered {
			all = append(all, resource)
		}
		return all, err
	}}
	t, err := r.renderStable()
	if (err != nil || r.printsMissingKey(t)) && r.dropKeylessCertificates() {
		t, err = r.renderStable()
	}
	if err != nil {
		return nil, false, err
	}
	for _, resource := range t.resources {
		resources = append(resources, resource.(R))
	}
	if generates = len(t.values)+len(r.times) > 0; generates {
		r.save(t)
	}
	return resources, generates, nil
}
