package delivery_test

import (
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestASpokeThatIsGoneForGoodIsReleased(t *testing.T) {
	onOwnSpokes(t, func(r rig) {
		stuck, later := r.deliver("stuck", configMap("stuck", "")), r.deliver("later", configMap("later", ""))
		r.hubs.Cut()
		if r.mode != alone {
			r.gateway.Cut()
		}
		env.Hub.Delete(r, stuck.Ref)

		if refused := env.Run(r, "spoke", "remove", r.name); refused.Code == 0 || !strings.Contains(refused.Stderr, "--orphan") {
			r.Errorf("without --orphan: %+v", refused)
		}
		equal(r, "the refusal deleted the spoke", env.Hub.Get(r, r.ref).GetDeletionTimestamp() != nil, false)
		env.Run(r, "spoke", "remove", r.name, "--orphan").OK(r)
		env.Hub.WaitGone(r, r.ref)
		env.Hub.WaitGone(r, stuck.Ref)
		later.remove()
		if credentials := testenv.Secret.In(testenv.HubNamespace, r.name); r.mode != pull {
			env.Hub.Delete(r, credentials)
			env.Hub.WaitGone(r, credentials)
		}

		if r.mode != alone {
			r.gateway.Heal()
			r.agent.WaitLog(r, "revoked")
		}
		stuck.expectExists(true)
		later.expectExists(true)
	})
}
