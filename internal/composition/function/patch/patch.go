package patch

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/crossplane/crossplane-runtime/v2/pkg/fieldpath"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/internal/composition/internal/step"
	"github.com/axle-hub/axle/internal/composition/internal/value"
	"github.com/axle-hub/axle/internal/content/formats"
)

// A side is an object that patches read or write. The composite and the composed resource are read from their
// observed state, and written to their desired state.
type side int

const (
	composite side = iota
	resource
	environment
)

// A route says from where to where a type of patch copies, and whether it combines several fields.
type route struct {
	from, to side
	combine  bool
}

var resourceRoutes = map[v1.PatchType]route{
	v1.PatchFromComposite:          {composite, resource, false},
	v1.PatchCombineFromComposite:   {composite, resource, true},
	v1.PatchToComposite:            {resource, composite, false},
	v1.PatchCombineToComposite:     {resource, composite, true},
	v1.PatchFromEnvironment:        {environment, resource, false},
	v1.PatchCombineFromEnvironment: {environment, resource, true},
	v1.PatchToEnvironment:          {resource, environment, false},
	v1.PatchCombineToEnvironment:   {resource, environment, true},
}

var environmentRoutes = map[v1.PatchType]route{
	v1.PatchFromComposite:        {composite, environment, false},
	v1.PatchToEnvironment:        {composite, environment, false},
	v1.PatchCombineFromComposite: {composite, environment, true},
	v1.PatchToComposite:          {environment, composite, false},
	v1.PatchFromEnvironment:      {environment, composite, false},
	v1.PatchCombineToComposite:   {environment, composite, true},
}

var mergePolicies = map[string]*v1.MergeOptions{
	"Replace":                       nil,
	"MergeObjects":                  {KeepMapValues: true},
	"MergeObject":                   {KeepMapValues: true},
	"MergeObjectsAppendArrays":      {KeepMapValues: true, AppendSlice: true},
	"ForceMergeObjects":             {},
	"ForceMergeObjectsAppendArrays": {AppendSlice: true},
	"AppendArray":                   {AppendSlice: true},
}

type patch struct {
	route
	label      string
	dialect    dialect
	sources    []value.Path
	format     formats.Format // of a combination
	transforms []transform
	target     value.Path
	targetErr  error
	required   bool
	merge      *fieldpath.MergeOptions
}

var errMissing = errors.New("is required and not set")

func (d dialect) patch(c step.Checker, spec v1.Patch, routes map[v1.PatchType]route, owner string, index int) *patch {
	p := &patch{dialect: d, label: strings.TrimPrefix(fmt.Sprintf("%s: patches[%d]", owner, index), ": ")}
	var known bool
	if p.route, known = routes[cmp.Or(spec.Type, v1.PatchFromComposite)]; !known {
		c.Unknown("type", string(spec.Type), keysOf(routes)...)
		return p
	}
	source := step.Checker.Path
	if p.from == composite {
		source = step.Checker.CompositePath
	}
	if !p.combine {
		p.sources = []value.Path{source(c, "fromFieldPath", spec.FromFieldPath)}
		p.target = p.sources[0]
	} else if c.Require("combine", spec.Combine != nil) {
		c, combine := c.At("combine"), spec.Combine
		c.Require("variables", len(combine.Variables) > 0)
		for i, v := range combine.Variables {
			p.sources = append(p.sources, source(c.Item("variables", i), "fromFieldPath", v.FromFieldPath))
		}
		if combine.Strategy != "string" {
			c.Unknown("strategy", combine.Strategy, "string")
		} else if c.Require("string", combine.String != nil) {
			p.format = formats.Parse(combine.String.Format)
		}
	}
	if spec.ToFieldPath != "" {
		p.targetErr = c.Deferred(func(c step.Checker) { p.target = c.Path("toFieldPath", spec.ToFieldPath) })
	}
	c.Require("toFieldPath", !p.combine || spec.ToFieldPath != "")
	for i, t := range spec.Transforms {
		compile := func(c step.Checker) transform { return d.transform(c, t) }
		if c := c.Item("transforms", i); p.combine && d == pipeline {
			p.transforms = append(p.transforms, deferErrors(c, compile))
		} else {
			p.transforms = append(p.transforms, compile(c))
		}
	}
	if spec.Policy != nil {
		p.setPolicy(c.At("policy"), spec.Policy)
	}
	return p
}

func (p *patch) setPolicy(c step.Checker, policy *v1.PatchPolicy) {
	p.required = policy.FromFieldPath == v1.Required
	if !p.required && cmp.Or(policy.FromFieldPath, v1.Optional) != v1.Optional {
		c.Unknown("fromFieldPath", string(policy.FromFieldPath), string(v1.Optional), string(v1.Required))
	}
	merge := policy.MergeOptions
	if merge != nil && p.dialect == pipeline {
		c.At("mergeOptions").Failf("belongs to Resources mode; use toFieldPath, such as MergeObjects or ForceMergeObjectsAppendArrays")
	}
	if policy.ToFieldPath != "" {
		var known bool
		if merge, known = mergePolicies[policy.ToFieldPath]; !known {
			c.Unknown("toFieldPath", policy.ToFieldPath, keysOf(mergePolicies)...)
		}
	}
	if merge != nil {
		p.merge = &fieldpath.MergeOptions{KeepMapValues: new(merge.KeepMapValues), AppendSlice: new(merge.AppendSlice)}
	}
}

// apply copies the patch's value. Its error wraps errMissing if a required source is not there.
func (p *patch) apply(s *step.State, from, to map[string]any) error {
	v, found, err := p.read(s, from)
	if err != nil {
		return fmt.Errorf("%s: %w", p.label, err)
	}
	if !found {
		return nil
	}
	for i, transform := range p.transforms {
		out, err := transform(v)
		if err == nil {
			err = s.CountCopyOf(out)
		}
		if err != nil {
			return fmt.Errorf("%s: transforms[%d] of %s: %w", p.label, i, p.describe(s, v), err)
		}
		v = out
	}
	if p.targetErr != nil {
		return fmt.Errorf("%s: %w", p.label, p.targetErr)
	}
	if err := p.write(s, to, v); err != nil {
		return fmt.Errorf("%s: toFieldPath %s: %w", p.label, p.target, err)
	}
	return nil
}

func (p *patch) read(s *step.State, from map[string]any) (v any, found bool, err error) {
	var values []any
	for _, source := range p.sources {
		if v, found, err = source.Get(from); found {
			err = s.CountCopyOf(v)
		}
		switch {
		case err != nil:
			return nil, false, fmt.Errorf("fromFieldPath %s: %w", source, err)
		case !found && p.required:
			return nil, false, fmt.Errorf("fromFieldPath %s %w", source, errMissing)
		case !found:
			return nil, false, nil
		}
		// The upstream function gets its input over gRPC, where every number is a float. The environment was
		// converted when the step began.
		if p.dialect == pipeline && p.from != environment {
			v = value.Floats(v)
		}
		if !p.combine {
			return v, true, nil
		}
		values = append(values, v)
	}
	v, err = sprintf(p.format, values...)
	return v, true, err
}

func (p *patch) write(s *step.State, to map[string]any, v any) error {
	targets, err := p.target.Expand(to)
	if fieldpath.IsNotFound(err) && p.dialect == pipeline {
		return nil // The upstream function treats a wildcard over a null as it does a missing source.
	} else if err != nil {
		return err
	}
	size := value.Size(v)
	for _, target := range targets {
		if err = s.CountCopy(size + target.Size()); err != nil {
			return err
		}
		if p.merge == nil {
			err = target.Set(to, value.Copy(v))
		} else {
			err = p.mergeAt(s, target, to, v)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *patch) mergeAt(s *step.State, target value.Path, to map[string]any, v any) error {
	existing, _, err := target.Get(to)
	if err != nil {
		return err
	}
	// Appending compares every new item with every old one.
	old, _ := existing.([]any)
	added, _ := v.([]any)
	if err := s.CountCopy(value.Size(existing) + len(old)*len(added)); err != nil {
		return err
	}
	const key = "value"
	merged := map[string]any{key: existing}
	if err := fieldpath.Pave(merged).MergeValue(key, value.Copy(v), p.merge); err != nil {
		return fmt.Errorf("cannot merge %s into %s: %w", value.Describe(v), value.Describe(existing), err)
	}
	return target.Set(to, merged[key])
}

// describe names a transform's input for an error. It shows the value only if it comes from the composite's own
// spec or metadata, since anything else may have come from a Secret.
func (p *patch) describe(s *step.State, v any) string {
	names := make([]string, len(p.sources))
	show := p.from == composite && !s.SecretComposite
	for i, source := range p.sources {
		names[i] = source.String()
		show = show && !strings.HasPrefix(names[i], "status")
	}
	text := strings.Join(names, ", ")
	if given, ok := v.(string); ok && show {
		text += fmt.Sprintf(" (%.64q)", given)
	}
	return text
}

func sprintf(format formats.Format, args ...any) (any, error) {
	if !format.Fits(value.MaxBytes, value.Size, args...) {
		return nil, value.ErrTooLarge
	}
	return fmt.Sprintf(format.Text(), args...), nil
}

func keysOf[K ~string, V any](m map[K]V) []string {
	var keys []string
	for _, key := range slices.Sorted(maps.Keys(m)) {
		keys = append(keys, string(key))
	}
	return keys
}
