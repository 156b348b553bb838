package agent_test

import (
	"io"
	"net"
	"testing"

	"google.golang.org/grpc/codes"
	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

// delivery is a change, an addition and a deletion on their way to one spoke.
type delivery struct {
	*spoke
	// road carries the writes: the stream in pull mode, the hub's requests in push mode.
	road                    *testenv.Proxy
	changed, added, deleted testenv.Ref
	uid                     types.UID
}

// interrupt returns once the hub has taken on a delivery that cannot arrive.
func (d *delivery) interrupt() {
	d.Helper()
	_, resource := d.deliver("changed", "1")
	d.deleted, _ = d.deliver("deleted", "1")
	d.uid = dev.Get(d, resource).GetUID()

	d.road.Stall()
	d.changed, _ = d.ask("changed", "2")
	env.Hub.Delete(d, d.deleted)
	d.added, _ = d.ask("added", "1")
	env.Hub.Wait(d, d.added, func(r testenv.Resource) error {
		return testenv.Expect(len(r.GetFinalizers()) > 0, "the hub has not taken it on")
	})
}

func (d *delivery) expectArrival() {
	d.Helper()
	env.Hub.WaitCondition(d, d.changed, keys.Healthy, "True")
	env.Hub.WaitCondition(d, d.added, keys.Healthy, "True")
	env.Hub.WaitGone(d, d.deleted)
	in := func(name string) testenv.Ref { return testenv.ConfigMap.In(d.name, name) }
	if got := dev.Get(d, in("changed")); got.Str("data.value") != "2" || got.GetUID() != d.uid {
		d.Errorf("the change was lost, or the resource recreated:\n%s", got)
	}
	if !dev.Exists(d, in("added")) || dev.Exists(d, in("deleted")) {
		d.Errorf("spoke %s lacks the addition or the deletion", d.name)
	}
}

// It is not parallel, because it stops the hub.
func TestKillingTheLeaderInMidDeliveryLosesNothingAndAgentsFollowTheLead(t *testing.T) {
	restartHub(t, "--leader-elect")
	first, second := env.Axle, env.Hub.NewHub(t, env.Axle.Flags...)
	p := joinedPeer(t, testenv.Name(t))
	p.connect(nil) // so the first leads
	second.Start(t)
	p.address = second.GatewayAddress
	_, err := p.tryConnect(nil)
	expectCode(t, "a stream to the standby", err, codes.Aborted)

	service := balance(t, second.GatewayAddress, first.GatewayAddress)
	pull, push := &delivery{road: testenv.NewProxy(t, service)}, &delivery{spoke: newSpoke(t, "--hub="+service)}
	pull.spoke = newSpoke(t, "--hub="+pull.road.Address)
	pull.pull()
	road, config := dev.Proxy(t)
	push.road = road
	env.RegisterConfig(t, push.name, config)
	deliveries := []*delivery{pull, push}
	for _, d := range deliveries {
		d.agent.Start(t)
		d.interrupt()
	}

	first.Kill()
	for _, d := range deliveries {
		d.road.Cut() // what was under way is lost
		d.road.Heal()
	}
	// The dead leader's lease would run out by itself, in a minute.
	env.Hub.Patch(t, testenv.KindOf("coordination.k8s.io/v1", "Lease").In(testenv.HubNamespace, "axle-hub"), `spec: {holderIdentity: ""}`)
	for _, d := range deliveries {
		d.expectArrival()
	}
	waitStreams(t, second, len(deliveries))

	first.Start(t)
	second.Stop(t)
	waitStreams(t, first, len(deliveries))
	for _, d := range deliveries {
		d.expectRepair(testenv.ConfigMap.In(d.name, "changed"), "2")
	}
}

func waitStreams(t *testing.T, hub *testenv.Hub, want int) {
	t.Helper()
	testenv.Eventually(t, func() error {
		open := int(hub.Metrics(t).Sum("axle_gateway_streams"))
		return testenv.Expect(open == want, "%v streams are open, want %v", open, want)
	})
}

// balance hands connections to each address in turn, as a Service does.
func balance(t *testing.T, addresses ...string) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	forward := func(client net.Conn, address string) {
		defer func() { _ = client.Close() }()
		server, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		if err != nil {
			return
		}
		go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
		_, _ = io.Copy(client, server)
	}
	go func() {
		for turn := 0; ; turn++ {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go forward(client, addresses[turn%len(addresses)])
		}
	}()
	return listener.Addr().String()
}
