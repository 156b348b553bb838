package delivery_test

import (
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestASpokeThatIsGoneForGoodIsReleased(t *testing.T) {
	t.Parallel()
	for _, m := range modes {
		t.Run(string(m), func(t *testing.T) {
			t.Parallel()
			r := newRig(t, newSpoke(t, testenv.Name(t), m))
			stuck, later := r.deliver("stuck", configMap("stuck", "")), r.deliver("later", configMap("later", ""))
			r.hubs.Cut()
			if m != alone {
				r.gateway.Cut()
			}
			env.Hub.Delete(t, stuck.Ref)

			if refused := env.Run(t, "spoke", "remove", r.name); refused.Code == 0 || !strings.Contains(refused.Stderr, "--orphan") {
				t.Errorf("without --orphan: %+v", refused)
			}
			r.equal("the refusal deleted the spoke", env.Hub.Get(t, r.ref).GetDeletionTimestamp() != nil, false)
			env.Run(t, "spoke", "remove", r.name, "--orphan").OK(t)
			env.Hub.WaitGone(t, r.ref)
			env.Hub.WaitGone(t, stuck.Ref)
			r.remove(later)
			if credentials := testenv.Secret.In(testenv.HubNamespace, r.name); m != pull {
				env.Hub.Delete(t, credentials)
				env.Hub.WaitGone(t, credentials)
			}

			if m != alone {
				r.gateway.Heal()
				r.agent.WaitLog(t, "revoked")
			}
			r.exists(stuck, true)
			r.exists(later, true)
		})
	}
}
