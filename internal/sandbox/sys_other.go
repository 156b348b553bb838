//go:build !linux

package sandbox

import (
	"fmt"
	"net"
	"os"
	"os/exec"
)

// tieToParent leaves the child in our process group, so that a closed terminal ends it too.
func tieToParent(*exec.Cmd) {}

func killGroup(p *os.Process) { _ = p.Kill() }

// ReserveAddress returns a loopback address that was free a moment ago. Only Linux can hold a port
// for another process.
func ReserveAddress() (address string, release func(), err error) {
	l, err := net.Listen("tcp", loopback+":0")
	if err != nil {
		return "", nil, fmt.Errorf("reserve a port: %w", err)
	}
	return l.Addr().String(), func() {}, l.Close()
}
