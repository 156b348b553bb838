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

// A hider keeps secret values out of a report. It gathers the facts, and package redact decides.
type hider struct {
	trace
	before, after *survey
	// inPlay is false if neither state of the repository has a Secret, or can make one.
	inPlay bool
	// templates are the texts in the Compositions of both.
	templates []string
	words     redact.Vocabulary
}

func newHider(before, after *prediction, opts Options) *hider {
	h := &hider{trace: trace{opts: opts, secret: sets.New[input]()}, before: surveyOf(before), after: surveyOf(after), words: redact.Vocabulary{}}
	for _, s := range []*survey{h.before, h.after} {
		h.inPlay = h.inPlay || s.hasSecrets
		for id, d := range s.all {
			if id.GroupKind == kindComposition {
				h.templates = append(h.templates, redact.TextsOf(d.Object)...)
			}
		}
	}
	return h
}

// rendersWords is where a render's own message starts, in an error or a note.
var rendersWords = regexp.MustCompile(`Composition "[^"]*": |is not rendered yet: `)

// message cuts what a failed render says down to its own words. It cannot be rendered again to see
// what it quotes, so this goes for every render once a Secret is in play.
func (h *hider) message(text string) string {
	at := rendersWords.FindStringIndex(text)
	if !h.inPlay || at == nil {
		return text
	}
	return text[:at[1]] + redact.CompositionFailure(text[at[1]:], h.templates...)
}

func (h *hider) fault(err error) error {
	if _, quotesNoInput := errors.AsType[*render.InvalidError](err); quotesNoInput || h.message(err.Error()) == err.Error() {
		return err
	}
	return errors.New(h.message(err.Error()))
}

// controls returns the manifests of some origins in each state, as they are with every secret scrambled.
func (h *hider) controls(ctx context.Context, origins sets.Set[folder.ID]) (manifests [2]map[place]map[string]any, _ error) {
	sides := [2]*survey{h.before, h.after}
	if !h.inPlay {
		return manifests, nil
	}
	for i, s := range sides {
		for _, u := range s.units {
			s.surveyFolder(u, sides[1-i])
		}
	}
	for _, s := range sides {
		if err := h.search(ctx, s); err != nil {
			return manifests, err
		}
	}
	for i, s := range sides {
		s.withholdCharts(sides[1-i])
		s.addWords(h.words)
		h.learn(s)
	}
	for i, s := range sides {
		control, err := h.control(ctx, s, origins)
		if err != nil {
			return manifests, err
		}
		manifests[i] = manifestsOf(control)
	}
	return manifests, nil
}

// changes gives changes their manifests, and hides what they must not show.
func (h *hider) changes(ctx context.Context, changes []Change) error {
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
	controls, err := h.controls(ctx, origins)
	if err != nil {
		return err
	}
	for i := range changes {
		c := &changes[i]
		c.Before, c.After = redact.HideInDiff(h.compared(c.before, controls[0]), h.compared(c.after, controls[1]), &h.copies)
		c.Live = slices.Clone(c.Live)
		for j, note := range c.Live {
			if c.Live[j] = h.message(note); h.copies.In(c.Live[j]) {
				c.Live[j] = redact.HiddenInDiff
			}
		}
	}
	return nil
}

// A place finds a delivery in another prediction, where its name may differ. Two folders may state the same origin.
type place struct {
	holder
	environment string
}

func placeOf(d *delivery) place { return place{d.holder, d.environment} }

func manifestsOf(p *prediction) map[place]map[string]any {
	manifests := map[place]map[string]any{}
	for _, deliveries := range p.delivered {
		for _, d := range deliveries {
			manifests[placeOf(d)] = d.manifest
		}
	}
	return manifests
}

// compared treats an origin alike on both sides: its Secret may be what the change adds or drops.
func (h *hider) compared(d *delivery, controls map[place]map[string]any) redact.Compared {
	if d == nil {
		return redact.Compared{}
	}
	if !h.inPlay {
		return redact.Compared{Manifest: d.manifest, Control: d.manifest}
	}
	c := redact.Compared{Manifest: d.manifest, Control: controls[placeOf(d)]}
	for _, s := range []*survey{h.before, h.after} {
		if s.untraceable.Has(d.origin) {
			c.Control, c.Written = nil, h.words
		}
		if s.templated.Has(d.origin) {
			c.Written, c.Made = h.words, append(c.Made, s.made[d.origin]...)
		}
	}
	return c
}
