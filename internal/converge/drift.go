package converge

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/trust/redact"
)

const (
	maxDrifts = 20
	maxValue  = 256
	// wholeResource is the path of a deletion.
	wholeResource = "."
)

// drifted reports whether the resource was given its manifest and differs from it now.
func (p *pass) drifted() bool {
	v := p.verdict
	return v.deleted || v.current && (len(v.changed) > 0 || p.alteredOnAdmission())
}

// noteDrift records the drift that the verdict shows.
func (p *pass) noteDrift() error {
	if err := p.blame(); err != nil {
		return err
	}
	m := p.memory
	if !p.drifted() {
		m.driftSince = time.Time{}
		return nil
	}
	records := p.driftRecords()
	if m.driftSince.IsZero() {
		m.driftSince = time.Now()
		p.engine.opts.OnDrift(p.plan.Name, p.plan.target)
	} else {
		// Drift that lasts keeps its time, though its manager goes on to write other fields.
		for i, r := range records {
			if j := slices.IndexFunc(m.drift, func(old Drift) bool { return old.Path == r.Path && old.Found == r.Found }); j >= 0 {
				records[i].Time = m.drift[j].Time
			}
		}
	}
	m.drift = records
	return nil
}

func (p *pass) driftRecords() []Drift {
	now := time.Now().UTC().Truncate(time.Second)
	if p.verdict.deleted {
		return []Drift{{Path: wholeResource, Wanted: "present", Found: "deleted", Time: now}}
	}
	differences := p.verdict.changed
	if p.alteredOnAdmission() {
		differences = slices.Concat(differences, p.verdict.altered)
	}
	records := make([]Drift, min(len(differences), maxDrifts))
	for i := range records {
		d := differences[i]
		records[i] = Drift{Path: d.Path.String(), Wanted: p.show(d.Path, d.Want), Found: p.show(d.Path, d.Got), Time: now}
		if i >= len(p.verdict.changed) {
			records[i].Manager = p.memory.blamed.names
		} else if d.By != nil {
			records[i].Manager, records[i].Time = d.By.Name, cmp.Or(d.By.Time.UTC(), now)
		}
	}
	return records
}

// show renders the value of a field, without what is secret in it.
func (p *pass) show(path field.Path, value any) string {
	if value == nil {
		return ""
	}
	value = field.Rewrite(runtime.DeepCopyJSONValue(value), func(below field.Path, value any) any {
		if p.plan.secret.Cover(slices.Concat(path, below)) {
			return redact.Placeholder
		}
		if text, ok := value.(string); ok {
			return p.secrets.Text(text)
		}
		return value
	})
	if text := field.Text(value); text != "" {
		return shorten(text, maxValue)
	}
	return shorten(string(encode(value)), maxValue)
}
