package sandbox

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"time"
)

// refusal takes the place of a status text, which is what Go's clients quote when a proxy refuses.
const refusal = "HTTP/1.1 403 the sandbox reaches nothing but loopback\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"

// An egress is a proxy that refuses every request. An API server would otherwise resolve and dial whatever a
// delivered webhook, APIService or CRD names. Go's clients never use a proxy for loopback.
type egress struct{ listener net.Listener }

func startEgress() (egress, error) {
	listener, err := net.Listen("tcp", loopback+":0")
	if err != nil {
		return egress{}, err
	}
	go func() {
		for caller, err := listener.Accept(); err == nil; caller, err = listener.Accept() {
			go refuse(caller)
		}
	}()
	return egress{listener}, nil
}

func refuse(caller net.Conn) {
	defer func() { _ = caller.Close() }()
	_ = caller.SetDeadline(time.Now().Add(time.Minute))
	if _, err := http.ReadRequest(bufio.NewReader(caller)); err == nil {
		_, _ = io.WriteString(caller, refusal)
	}
}

// environment makes a program use the proxy, whatever the user's own settings are.
func (e egress) environment() []string {
	address := "http://" + e.listener.Addr().String()
	return []string{"HTTP_PROXY=" + address, "HTTPS_PROXY=" + address, "NO_PROXY=", "no_proxy="}
}

func (e egress) close() { _ = e.listener.Close() }
