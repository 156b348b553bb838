package gitrepo

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
)

// certificateAlgorithms are all that a host's certificate may use. The kind of its authority's key does not narrow them.
var certificateAlgorithms = []string{
	ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01, ssh.CertAlgoECDSA521v01,
	ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01,
}

// hostTrust is what a known_hosts says of one address.
type hostTrust struct {
	known knownhosts.HostKeyCallback
	// algorithms ask the server for a key or a certificate that can be checked. They are empty for an unknown host.
	algorithms []string
}

func readKnownHosts(text, addr string) (hostTrust, error) {
	var keys, authorities strings.Builder
	for line := range strings.Lines(text) {
		if rest, ok := strings.CutPrefix(strings.TrimLeft(line, " \t"), "@cert-authority"); ok {
			authorities.WriteString(rest)
		} else {
			keys.WriteString(line)
		}
	}
	known, err := parseKnownHosts(text)
	if err != nil {
		return hostTrust{}, err
	}
	// The library tells an authority from a host's own key only if it can read a file twice.
	byKey, keyErr := parseKnownHosts(keys.String())
	byAuthority, authorityErr := parseKnownHosts(authorities.String())
	if err := errors.Join(keyErr, authorityErr); err != nil {
		return hostTrust{}, err
	}
	trust := hostTrust{known: known, algorithms: byKey.HostKeyAlgorithms(addr)}
	if len(byAuthority.HostKeys(addr)) > 0 {
		trust.algorithms = slices.Concat(certificateAlgorithms, trust.algorithms)
	}
	return trust, nil
}

// check accepts, as OpenSSH does, a certificate that does not hold if the key in it is known.
func (t hostTrust) check(host string, remote net.Addr, key ssh.PublicKey) error {
	err := t.known(host, remote, key)
	if certificate, ok := key.(*ssh.Certificate); ok && err != nil && t.known(host, remote, certificate.Key) == nil {
		return nil
	}
	return err
}

// parseKnownHosts feeds the library, which reads only named files, through a pipe, so that the hub
// needs no writable disk.
func parseKnownHosts(text string) (knownhosts.HostKeyCallback, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = r.Close() }()
	name := fmt.Sprintf("/dev/fd/%d", r.Fd())
	go func() {
		_, _ = io.WriteString(w, text) // a short write shows as a parse error
		_ = w.Close()
	}()
	hosts, err := knownhosts.New(name)
	if err != nil {
		return nil, errors.New(strings.ReplaceAll(err.Error(), name+":", "line "))
	}
	return hosts, nil
}
