package converge

import (
	"encoding/base64"
	"slices"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/restart"
)

// keySource names the Secret with the workload's restart.Key. It is on the workload's cluster, where
// every engine finds it in any mode, and in its namespace, where its readers can read the sources anyway.
func (p *pass) keySource() restart.Source {
	return restart.Source{Kind: restart.Secret, Name: "axle-restart-" + hash([]byte(p.plan.target.Kind+"/"+p.plan.target.Name))}
}

// keyIn returns the key in a Secret, or nil.
func keyIn(secret map[string]any) *restart.Key {
	raw, err := base64.StdEncoding.DecodeString(field.Text(secret, "data", "key"))
	if err != nil || len(raw) != len(restart.Key{}) {
		return nil
	}
	return (*restart.Key)(raw)
}

// keepKey stores the key that is in use, unless the Secret has it. The workload owns the Secret, which
// so goes with it and is no reason to retain their namespace.
func (p *pass) keepKey(secret map[string]any) (*Problem, error) {
	m, uid := &p.memory.restart, string(p.live.GetUID())
	owned := slices.ContainsFunc(field.List(secret, "metadata", "ownerReferences"), func(owner any) bool { return field.Text(owner, "uid") == uid })
	if owned && keyIn(secret) != nil {
		return nil, nil
	}
	s := &m.keyStall
	if p.holdsBack(s, uid) {
		return s.report()
	}
	ref := p.sourceRef(p.keySource())
	after, err := p.engine.client.Apply(p.ctx, ref, map[string]any{
		"apiVersion": "v1", "kind": restart.Secret,
		"metadata": map[string]any{"namespace": ref.Namespace, "name": ref.Name, "ownerReferences": []any{
			map[string]any{"apiVersion": p.plan.target.APIVersion, "kind": p.plan.target.Kind, "name": p.ref.Name, "uid": uid},
		}},
		"data": map[string]any{"key": base64.StdEncoding.EncodeToString(m.key[:])},
	}, restartManager, true)
	if err != nil {
		s.refusal = refusalOf(p.refuse(ApplyRefused, "restart on change: apply", ref, err))
		p.stallOn(s, uid)
		return s.report()
	}
	*s = stall{}
	p.engine.feeds.Note(p.plan.Name, ref, after, false)
	return nil, nil
}
