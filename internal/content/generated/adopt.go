package generated

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/bcrypt"
)

// missingKey stands in for the key of a certificate that was applied without it, as a CA's usually is. Such a
// certificate is reused until the chart needs its key.
const missingKey = "(the key of this certificate was never stored)"

// printsMissingKey reports whether the placeholder for a missing key has reached a resource.
func (r *renderer[R]) printsMissingKey(t *attempt[R]) bool {
	return slices.ContainsFunc(t.values, func(v value) bool { return bytes.Contains(v.Result, []byte(missingKey)) }) &&
		len(fieldsOf(t.encoded, r.namespace).decoded().placesContaining(missingKey)) > 0
}

// findApplied finds the values of an earlier render in the applied resources. For each value of the attempt, by
// index, it returns the texts that those resources have in the same position.
func (r *renderer[R]) findApplied(t *attempt[R]) map[int]map[string]string {
	if len(r.applied) == 0 {
		return nil
	}
	var texts []string
	for _, v := range t.values {
		texts = slices.AppendSeq(texts, maps.Values(v.texts()))
	}
	texts = slices.DeleteFunc(texts, func(text string) bool { return len(text) < minSearchLength })

	earlier, output := map[string]string{}, fieldsOf(t.encoded, r.namespace).decoded()
	for _, name := range slices.Sorted(maps.Keys(output)) {
		for _, content := range output[name] {
			pattern, holes := patternOf(content, texts)
			if pattern == nil {
				continue
			}
			for _, applied := range r.applied[name] {
				for i, match := range pattern.FindStringSubmatch(applied) {
					if i > 0 && earlier[holes[i-1]] == "" {
						earlier[holes[i-1]] = match
					}
				}
			}
		}
	}
	inherited := map[int]map[string]string{}
	for i, v := range t.values {
		inherited[i] = map[string]string{}
		for part, text := range v.texts() {
			inherited[i][part] = earlier[text]
		}
	}
	return inherited
}

// patternOf returns a pattern that matches content with any other value in place of each of texts, with a group for
// each. holes are the replaced texts, in the order of the groups.
func patternOf(content string, texts []string) (_ *regexp.Regexp, holes []string) {
	pattern := `(?s)\A`
	for {
		at, hole := len(content), ""
		for _, text := range texts {
			if i := strings.Index(content, text); i >= 0 && i < at {
				at, hole = i, text
			}
		}
		if pattern += regexp.QuoteMeta(content[:at]); hole == "" {
			break
		}
		if strings.HasPrefix(hole, "-----BEGIN ") {
			pattern += `(-----BEGIN [^-]+-----[^-]+-----END [^-]+-----\n)`
		} else {
			pattern += fmt.Sprintf("(.{%d})", len(hole))
		}
		content, holes = content[at+len(hole):], append(holes, hole)
	}
	if len(holes) == 0 {
		return nil, nil
	}
	compiled, _ := regexp.Compile(pattern + `\z`) // What is too long for a pattern is made anew.
	return compiled, holes
}

// adopt turns texts that were found in applied resources into a value. fits is true if the call could have returned
// them. fresh is the call's new result.
func (r *renderer[R]) adopt(c call, fresh value, texts map[string]string) (_ value, fits bool) {
	var result any = texts[""]
	switch {
	case texts["Cert"] != "":
		key := texts["Key"]
		if strings.HasSuffix(c.function, "WithKey") {
			key = fmt.Sprint(c.args[len(c.args)-1])
		} else if key == "" && !r.needsKeys {
			key = missingKey
		}
		result, fits = map[string]string{"Cert": texts["Cert"], "Key": key}, key != "" && certificateMatches(c, texts["Cert"], fresh.texts()["Cert"], key)
	case texts[""] == "", c.function == "encryptAES", c.function == "shuffle": // Their arguments may have changed.
	case c.function == "bcrypt", c.function == "htpasswd":
		hash, sameUser := texts[""], true
		if c.function == "htpasswd" {
			hash, sameUser = strings.CutPrefix(hash, fmt.Sprint(c.args[0], ":"))
		}
		fits = sameUser && bcrypt.CompareHashAndPassword([]byte(hash), fmt.Append(nil, c.args[len(c.args)-1])) == nil
	default:
		fits = true
	}
	return value{Function: c.function, Call: c.digest, Result: mustEncode(result)}, fits
}

// certificateMatches reports whether an applied certificate has the same names as a fresh one, and has the call's
// key and signer.
func certificateMatches(c call, applied, fresh, key string) bool {
	old, wanted := parseCertificate(applied), parseCertificate(fresh)
	if old == nil || wanted == nil || fmt.Sprint(old.Subject, old.DNSNames, old.IPAddresses) != fmt.Sprint(wanted.Subject, wanted.DNSNames, wanted.IPAddresses) {
		return false
	}
	if _, err := tls.X509KeyPair([]byte(applied), []byte(key)); err != nil && key != missingKey {
		return false
	}
	if !strings.HasPrefix(c.function, "genSignedCert") {
		return true
	}
	const signerArgument = 4
	var signer struct{ Cert string }
	_ = json.Unmarshal(mustEncode(c.args[signerArgument]), &signer) // Sprig's own type is not exported.
	ca := parseCertificate(signer.Cert)
	return ca != nil && old.CheckSignatureFrom(ca) == nil
}

func parseCertificate(text string) *x509.Certificate {
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return nil
	}
	certificate, _ := x509.ParseCertificate(block.Bytes)
	return certificate
}
