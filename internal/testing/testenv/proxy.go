package testenv

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
)

type linkState int

const (
	linkUp linkState = iota
	linkCut
	linkStalled
)

// A Proxy is a TCP link on loopback that a test can break.
type Proxy struct {
	// Address is the host and port to dial in place of the target.
	Address string

	target  string
	delay   atomic.Int64
	mu      sync.Mutex
	changed *sync.Cond
	state   linkState
	open    map[net.Conn]struct{}
}

// NewProxy forwards to a host and port until the test ends.
func NewProxy(t TB, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	p := &Proxy{Address: listener.Addr().String(), target: target, open: map[net.Conn]struct{}{}}
	p.changed = sync.NewCond(&p.mu)
	t.Cleanup(func() {
		_ = listener.Close()
		p.Cut()
	})
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go p.forward(conn)
		}
	}()
	return p
}

// Proxy returns a link to the API server, and an administrator's configuration that uses it.
func (c *Cluster) Proxy(t TB) (*Proxy, *rest.Config) {
	t.Helper()
	p, cfg := NewProxy(t, c.Address), c.Config()
	cfg.Host = "https://" + p.Address
	return p, cfg
}

// Cut closes every connection, and each new one at once.
func (p *Proxy) Cut() { p.set(linkCut) }

// Stall keeps connections open and accepts new ones, but passes nothing on, not even a close.
func (p *Proxy) Stall() { p.set(linkStalled) }

// Slow holds back all that passes, in either direction, for delay.
func (p *Proxy) Slow(delay time.Duration) { p.delay.Store(int64(delay)) }

// Heal ends a Cut, a Stall or a Slow. What was stalled arrives.
func (p *Proxy) Heal() {
	p.Slow(0)
	p.set(linkUp)
}

func (p *Proxy) set(state linkState) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.state = state
	if state == linkCut {
		for conn := range p.open {
			_ = conn.Close()
		}
	}
	p.changed.Broadcast()
}

// passable waits out a stall, and reports whether the link is up.
func (p *Proxy) passable() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.state == linkStalled {
		p.changed.Wait()
	}
	return p.state == linkUp
}

// track puts conn within reach of Cut until it is closed by the function returned.
func (p *Proxy) track(conn net.Conn) (closeConn func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open[conn] = struct{}{}
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.open, conn)
		_ = conn.Close()
	}
}

func (p *Proxy) forward(client net.Conn) {
	defer p.track(client)()
	if !p.passable() {
		return
	}
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	defer p.track(server)()
	ended := make(chan struct{}, 2)
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(to, gatedReader{from, p})
		ended <- struct{}{}
	}
	go pipe(client, server)
	go pipe(server, client)
	<-ended
}

type gatedReader struct {
	conn  net.Conn
	proxy *Proxy
}

func (g gatedReader) Read(b []byte) (int, error) {
	n, err := g.conn.Read(b)
	time.Sleep(time.Duration(g.proxy.delay.Load()))
	if !g.proxy.passable() {
		return 0, net.ErrClosed
	}
	return n, err
}
