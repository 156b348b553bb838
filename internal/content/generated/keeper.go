package generated

import (
	"bytes"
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
	r := &renderer[R]{Keeper: k, funcs: funcs, chart: chart}
	t, err := r.renderStable()
	if (err != nil || r.printsMissingKey(t)) && r.dropKeylessCertificates() {
		t, err = r.renderStable()
	}
	if err != nil {
		return nil, false, err
	}
	if generates = len(t.values)+len(r.times) > 0; generates {
		r.save(t)
	}
	return t.resources, generates, nil
}

// A renderer is the state of one call of Render.
type renderer[R Resource] struct {
	*Keeper
	chart func(template.FuncMap) ([]R, error)
	funcs template.FuncMap
	// times are the results of the functions that read the clock. Equal calls share one.
	times []value
	// needsKeys is set once the chart has failed with a certificate that lacks its key.
	needsKeys bool
}

// An attempt is one render of the chart.
type attempt[R Resource] struct {
	// values has the result of each call of a random function.
	values []value
	// taken has the indexes of the stored values that were reused.
	taken map[int]bool

	resources []R
	encoded   [][]byte
	// output is the digest of resources, and size their length as JSON.
	output string
	size   int
}

// renderStable renders with the stored values in their recorded order. If the chart gives the same output as
// before, that is the result. Otherwise this first attempt shows where the result of each call goes, and a second
// attempt matches the stored values to the calls by those places.
func (r *renderer[R]) renderStable() (*attempt[R], error) {
	first, err := r.renderOnce(func(t *attempt[R], c call) value {
		if v, found := r.takeStored(t, c, func(int) bool { return true }); found {
			return v
		}
		return c.invoke()
	})
	if err != nil || len(first.values) == len(first.taken) && (len(first.values) == 0 || slices.Contains(r.stored.Outputs, first.output)) {
		return first, err
	}
	r.locate(first)
	if len(r.stored.Values)+len(r.applied) == 0 {
		return first, nil
	}

	belongs, inherited := matcher(r.stored.Values, first.values), r.findApplied(first)
	second, err := r.renderOnce(func(t *attempt[R], c call) value {
		i := len(t.values)
		if i >= len(first.values) || first.values[i].Function != c.function {
			return c.invoke() // With these values the chart makes other calls than in the first attempt.
		}
		if v, found := r.takeStored(t, c, func(stored int) bool { return belongs(stored, i) }); found {
			return v
		}
		if v, fits := r.adopt(c, first.values[i], inherited[i]); fits {
			return v
		}
		return c.invoke()
	})
	if err != nil {
		return nil, err
	}
	if second.output == first.output && len(second.values) == len(first.values) {
		for i := range second.values {
			second.values[i].Places = first.values[i].Places
		}
	} else {
		r.locate(second) // A value may be part of a resource's name, and so of a place.
	}
	return second, nil
}

// renderOnce makes one attempt. choose gives the result of each call of a random function.
func (r *renderer[R]) renderOnce(choose func(*attempt[R], call) value) (_ *attempt[R], err error) {
	t := &attempt[R]{taken: map[int]bool{}}
	t.resources, err = r.chart(interceptGenerators(r.funcs, func(c call) value {
		if slices.Contains(clockFuncs, c.function) {
			return r.timeOf(c)
		}
		t.values = append(t.values, choose(t, c))
		return t.values[len(t.values)-1]
	}))
	if err != nil || len(t.values)+len(r.times) == 0 {
		return t, err
	}
	var digests []byte
	for _, resource := range t.resources {
		text := resource.Encoded()
		t.encoded, t.size, digests = append(t.encoded, text), t.size+len(text), append(digests, digest(text)...)
	}
	t.output = digest(digests)
	return t, nil
}

// takeStored returns the first stored value of the same function and arguments that the attempt has not used yet,
// and that may accepts.
func (r *renderer[R]) takeStored(t *attempt[R], c call, may func(stored int) bool) (value, bool) {
	for i, v := range r.stored.Values {
		if v.Call == c.digest && !t.taken[i] && may(i) {
			t.taken[i] = true
			return v, true
		}
	}
	return value{}, false
}

// timeOf returns the result of a call that reads the clock: that of an equal earlier call, if there was one.
func (r *renderer[R]) timeOf(c call) value {
	same := func(v value) bool { return v.Call == c.digest }
	if i := slices.IndexFunc(r.times, same); i >= 0 {
		return r.times[i]
	}
	for _, known := range [][]value{r.next.Values, r.stored.Values} {
		if i := slices.IndexFunc(known, same); i >= 0 {
			r.times = append(r.times, known[i])
			return known[i]
		}
	}
	r.times = append(r.times, c.invoke())
	return r.times[len(r.times)-1]
}

// dropKeylessCertificates stops reusing certificates that were adopted without their keys. It reports whether there
// may have been any, so that another render is worthwhile.
func (r *renderer[R]) dropKeylessCertificates() bool {
	before := len(r.stored.Values)
	r.stored.Values = slices.DeleteFunc(r.stored.Values, func(v value) bool { return bytes.Contains(v.Result, []byte(missingKey)) })
	r.needsKeys = true
	return len(r.stored.Values) < before || len(r.applied) > 0
}

// save moves an attempt's values from the stored ones into the next Record.
func (r *renderer[R]) save(t *attempt[R]) {
	k := r.Keeper
	k.next.Values = slices.Concat(k.next.Values, t.values, r.times)
	k.next.Outputs = append(k.next.Outputs, t.output)
	var left []value
	for i, v := range k.stored.Values {
		if !t.taken[i] && !slices.ContainsFunc(r.times, func(time value) bool { return time.Call == v.Call }) {
			left = append(left, v)
		}
	}
	k.stored.Values = left
}
