package diff

import (
	"context"
	"errors"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/axle-hub/axle/internal/composition/render"
	"github.com/axle-hub/axle/internal/content/folder"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// A redactor keeps secret values out of a report. It gathers the facts, and package redact decides.
type redactor struct {
	secretTracer
	before, after *secretSources
	// hasSecrets is false if neither state of the repository has a Secret, or can make one.
	hasSecrets bool
	// templates are the texts in the Compositions of both.
	templates []string
	words     redact.Vocabulary
}

func newRedactor(before, after *prediction) *redactor {
	r := &redactor{secretTracer: secretTracer{secretInputs: sets.New[input]()}, before: findSecretSources(before), after: findSecretSources(after), words: redact.Vocabulary{}}
	for _, s := range []*secretSources{r.before, r.after} {
		r.hasSecrets = r.hasSecrets || s.hasSecrets
		for id, d := range s.all {
			if id.GroupKind == kindComposition {
				r.templates = append(r.templates, redact.TextsOf(d.Object)...)
			}
		}
	}
	return r
}

// renderMessageStart matches the text just before a render's message, in an error or a note. The
// prefix has only file and resource names, and is kept.
var renderMessageStart = regexp.MustCompile(`Composition "[^"]*": |is not rendered yet: `)

// redactMessage removes quoted input from the message of a failed render. Such a render cannot be
// traced, so this is done for every one if the repository has a Secret.
func (r *redactor) redactMessage(text string) string {
	at := renderMessageStart.FindStringIndex(text)
	if !r.hasSecrets || at == nil {
		return text
	}
	return text[:at[1]] + redact.CompositionFailure(text[at[1]:], r.templates...)
}

func (r *redactor) redactError(err error) error {
	if _, quotesNoInput := errors.AsType[*render.InvalidError](err); quotesNoInput || r.redactMessage(err.Error()) == err.Error() {
		return err
	}
	return errors.New(r.redactMessage(err.Error()))
}

// scrambledManifests returns the manifests of some origins in each state, as they are with every secret scrambled.
func (r *redactor) scrambledManifests(ctx context.Context, origins sets.Set[folder.ID]) (manifests [2]map[deliveryKey]map[string]any, _ error) {
	sides := [2]*secretSources{r.before, r.after}
	if !r.hasSecrets {
		return manifests, nil
	}
	for i, s := range sides {
		for _, f := range s.folders {
			s.scanFolder(f, sides[1-i])
		}
	}
	for _, s := range sides {
		if err := r.findSecretInputs(ctx, s); err != nil {
			return manifests, err
		}
	}
	for i, s := range sides {
		s.markUntraceableCharts(sides[1-i])
		s.addWords(r.words)
		r.collectSecretValues(s)
	}
	for i, s := range sides {
		control, err := r.predictScrambled(ctx, s, origins)
		if err != nil {
			return manifests, err
		}
		manifests[i] = manifestsOf(control)
	}
	return manifests, nil
}

// redactChanges gives changes their manifests, and hides what they must not show.
func (r *redactor) redactChanges(ctx context.Context, changes []Change) error {
	if len(changes) == 0 {
		return nil
	}
	origins := sets.New[folder.ID]()
	for _, c := range changes {
		for _, d := range []*delivery{c.before, c.after} {
			if d != nil {
				origins.Insert(d.origin)
			}
		}
	}
	controls, err := r.scrambledManifests(ctx, origins)
	if err != nil {
		return err
	}
	for i := range changes {
		c := &changes[i]
		c.Before, c.After = redact.HideInDiff(r.compared(c.before, controls[0]), r.compared(c.after, controls[1]), &r.copies)
		c.Live = slices.Clone(c.Live)
		for j, note := range c.Live {
			if c.Live[j] = r.redactMessage(note); r.copies.In(c.Live[j]) {
				c.Live[j] = redact.HiddenInDiff
			}
		}
	}
	return nil
}

// A deliveryKey finds a delivery in another prediction, where its name may differ. Two folders may state the same origin.
type deliveryKey struct {
	holder
	environment string
}

func manifestsOf(p *prediction) map[deliveryKey]map[string]any {
	manifests := map[deliveryKey]map[string]any{}
	for _, deliveries := range p.delivered {
		for _, d := range deliveries {
			manifests[deliveryKey{d.holder, d.environment}] = d.manifest
		}
	}
	return manifests
}

// compared returns what package redact needs to hide the secrets of a delivery. An origin that is
// untraceable or templated in one state counts as such in both, since the change may add or drop its Secret.
func (r *redactor) compared(d *delivery, controls map[deliveryKey]map[string]any) redact.Compared {
	if d == nil {
		return redact.Compared{}
	}
	if !r.hasSecrets {
		return redact.Compared{Manifest: d.manifest, Control: d.manifest}
	}
	c := redact.Compared{Manifest: d.manifest, Control: controls[deliveryKey{d.holder, d.environment}]}
	for _, s := range []*secretSources{r.before, r.after} {
		if s.untraceable.Has(d.origin) {
			c.Control, c.Written = nil, r.words
		}
		if s.templated.Has(d.origin) {
			c.Written, c.Made = r.words, append(c.Made, s.secretValues[d.origin]...)
		}
	}
	return c
}
