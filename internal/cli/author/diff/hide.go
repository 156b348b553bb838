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

func newRedactor(before, after *prediction, opts Options) *redactor {
	h := &redactor{secretTracer: secretTracer{opts: opts, secretInputs: sets.New[input]()}, before: findSecretSources(before), after: findSecretSources(after), words: redact.Vocabulary{}}
	for _, s := range []*secretSources{h.before, h.after} {
		h.hasSecrets = h.hasSecrets || s.hasSecrets
		for id, d := range s.all {
			if id.GroupKind == kindComposition {
				h.templates = append(h.templates, redact.TextsOf(d.Object)...)
			}
		}
	}
	return h
}

// renderMessageStart is where a render's own message starts, in an error or a note.
var renderMessageStart = regexp.MustCompile(`Composition "[^"]*": |is not rendered yet: `)

// redactMessage cuts what a failed render says down to its own words. It cannot be rendered again to see
// what it quotes, so this goes for every render once a Secret is in play.
func (h *redactor) redactMessage(text string) string {
	at := renderMessageStart.FindStringIndex(text)
	if !h.hasSecrets || at == nil {
		return text
	}
	return text[:at[1]] + redact.CompositionFailure(text[at[1]:], h.templates...)
}

func (h *redactor) redactError(err error) error {
	if _, quotesNoInput := errors.AsType[*render.InvalidError](err); quotesNoInput || h.redactMessage(err.Error()) == err.Error() {
		return err
	}
	return errors.New(h.redactMessage(err.Error()))
}

// scrambledManifests returns the manifests of some origins in each state, as they are with every secret scrambled.
func (h *redactor) scrambledManifests(ctx context.Context, origins sets.Set[folder.ID]) (manifests [2]map[deliveryKey]map[string]any, _ error) {
	sides := [2]*secretSources{h.before, h.after}
	if !h.hasSecrets {
		return manifests, nil
	}
	for i, s := range sides {
		for _, u := range s.folders {
			s.scanFolder(u, sides[1-i])
		}
	}
	for _, s := range sides {
		if err := h.findSecretInputs(ctx, s); err != nil {
			return manifests, err
		}
	}
	for i, s := range sides {
		s.markUntraceableCharts(sides[1-i])
		s.addWords(h.words)
		h.collectSecretValues(s)
	}
	for i, s := range sides {
		control, err := h.predictScrambled(ctx, s, origins)
		if err != nil {
			return manifests, err
		}
		manifests[i] = manifestsOf(control)
	}
	return manifests, nil
}

// redactChanges gives changes their manifests, and hides what they must not show.
func (h *redactor) redactChanges(ctx context.Context, redactChanges []Change) error {
	if len(redactChanges) == 0 {
		return nil
	}
	origins := sets.New[folder.ID]()
	for _, c := range redactChanges {
		for _, d := range []*delivery{c.before, c.after} {
			if d != nil {
				origins.Insert(d.origin)
			}
		}
	}
	controls, err := h.scrambledManifests(ctx, origins)
	if err != nil {
		return err
	}
	for i := range redactChanges {
		c := &redactChanges[i]
		c.Before, c.After = redact.HideInDiff(h.compared(c.before, controls[0]), h.compared(c.after, controls[1]), &h.copies)
		c.Live = slices.Clone(c.Live)
		for j, note := range c.Live {
			if c.Live[j] = h.redactMessage(note); h.copies.In(c.Live[j]) {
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

func deliveryKeyOf(d *delivery) deliveryKey { return deliveryKey{d.holder, d.environment} }

func manifestsOf(p *prediction) map[deliveryKey]map[string]any {
	manifests := map[deliveryKey]map[string]any{}
	for _, deliveries := range p.delivered {
		for _, d := range deliveries {
			manifests[deliveryKeyOf(d)] = d.manifest
		}
	}
	return manifests
}

// compared treats an origin alike on both sides: its Secret may be what the change adds or drops.
func (h *redactor) compared(d *delivery, controls map[deliveryKey]map[string]any) redact.Compared {
	if d == nil {
		return redact.Compared{}
	}
	if !h.hasSecrets {
		return redact.Compared{Manifest: d.manifest, Control: d.manifest}
	}
	c := redact.Compared{Manifest: d.manifest, Control: controls[deliveryKeyOf(d)]}
	for _, s := range []*secretSources{h.before, h.after} {
		if s.untraceable.Has(d.origin) {
			c.Control, c.Written = nil, h.words
		}
		if s.templated.Has(d.origin) {
			c.Written, c.Made = h.words, append(c.Made, s.secretValues[d.origin]...)
		}
	}
	return c
}
