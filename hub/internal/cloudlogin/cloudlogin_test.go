package cloudlogin

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
)

// TestMain keeps a library that ignores the test's client on loopback: no name resolves, and the proxy
// for every other address refuses it.
func TestMain(m *testing.M) {
	net.DefaultResolver.PreferGo = true
	net.DefaultResolver.Dial = func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("these tests resolve no names")
	}
	refuser := httptest.NewServer(http.NotFoundHandler())
	defer refuser.Close()
	for name, value := range map[string]string{"HTTP_PROXY": refuser.URL, "HTTPS_PROXY": refuser.URL, "NO_PROXY": "localhost"} {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

// vendor is a token server on loopback that speaks for all three clouds.
type vendor struct {
	*httptest.Server
	mu    sync.Mutex
	life  time.Duration
	forms []url.Values
}

// newVendor also cuts the vendors' libraries off from this machine's settings and from any other host.
func newVendor(t *testing.T, life time.Duration) *vendor {
	v := &vendor{life: life}
	v.Server = httptest.NewTLSServer(v)
	t.Cleanup(v.Close)
	v.Client().Transport.(*http.Transport).Proxy = func(r *http.Request) (*url.URL, error) {
		if !net.ParseIP(r.URL.Hostname()).IsLoopback() {
			return nil, fmt.Errorf("the test would leave loopback for %s", r.URL.Host)
		}
		return nil, nil
	}
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		for _, prefix := range []string{"AWS_", "AZURE_", "GOOGLE_", "MSAL_"} {
			if strings.HasPrefix(name, prefix) {
				t.Setenv(name, "")
				_ = os.Unsetenv(name)
			}
		}
	}
	empty := write(t, "")
	for name, value := range map[string]string{
		"HOME":                           t.TempDir(),
		"AWS_EC2_METADATA_DISABLED":      "true",
		"AWS_CONFIG_FILE":                empty,
		"AWS_SHARED_CREDENTIALS_FILE":    empty,
		"AWS_ENDPOINT_URL_STS":           v.URL, // Web identity ignores AWS_ENDPOINT_URL.
		"GOOGLE_APPLICATION_CREDENTIALS": empty,
		"GCE_METADATA_HOST":              v.Listener.Addr().String(),
		"AZURE_AUTHORITY_HOST":           v.URL,
	} {
		t.Setenv(name, value)
	}
	return v
}

func (v *vendor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if tenant, ok := strings.CutSuffix(r.URL.Path, "/v2.0/.well-known/openid-configuration"); ok {
		base := v.URL + tenant
		_ = json.NewEncoder(w).Encode(map[string]string{
			"issuer": base + "/v2.0", "authorization_endpoint": base + "/authorize", "token_endpoint": base + "/token",
		})
		return
	}
	_ = r.ParseForm()
	v.forms = append(v.forms, r.Form)
	token := fmt.Sprintf("token-%d", len(v.forms))
	if r.Form.Get("Action") == "AssumeRoleWithWebIdentity" {
		_, _ = fmt.Fprintf(w, `<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>
<AccessKeyId>key</AccessKeyId><SecretAccessKey>secret</SecretAccessKey><SessionToken>%s</SessionToken>
<Expiration>%s</Expiration></Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`,
			token, time.Now().Add(v.life).UTC().Format(time.RFC3339))
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string]any{"access_token": token, "token_type": "Bearer", "expires_in": int(v.life.Seconds())})
}

func write(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// tokensSent returns the bearer tokens that a cluster sees in two requests.
func tokensSent(t *testing.T, v *vendor, identityType string, credentials []byte, allowLocal bool) (sent [2]string) {
	t.Helper()
	cluster := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	}))
	defer cluster.Close()
	cfg := &rest.Config{Host: cluster.URL, ExecProvider: &clientcmdapi.ExecConfig{
		Command: "/no/such/plugin", Args: []string{"get-token", "--server-id", "aks-app"},
	}}
	const name = "arn:aws:eks:eu-west-1:111122223333:cluster/prod"
	if err := Wrap(t.Context(), cfg, identityType, credentials, name, Options{Client: v.Client(), AllowLocal: allowLocal}); err != nil {
		t.Fatal(err)
	}
	client, err := rest.HTTPClientFor(cfg)
	if err != nil {
		t.Fatal(err)
	}
	for i := range sent {
		response, err := client.Get(cluster.URL)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		_ = response.Body.Close()
		sent[i] = string(body)
	}
	return sent
}

// eksSession checks an EKS token as EKS would, and returns the session that signed it.
func eksSession(t *testing.T, token string) string {
	t.Helper()
	encoded, ok := strings.CutPrefix(token, "k8s-aws-v1.")
	raw, _ := base64.RawURLEncoding.DecodeString(encoded)
	signed, err := url.Parse(string(raw))
	if !ok || err != nil {
		t.Fatalf("%q is not an EKS token", token)
	}
	q := signed.Query()
	if q.Get("Action") != "GetCallerIdentity" || q.Get("X-Amz-SignedHeaders") != "host;x-k8s-aws-id" ||
		q.Get("X-Amz-Expires") != "60" || !strings.Contains(q.Get("X-Amz-Credential"), "/eu-west-1/sts/") {
		t.Errorf("EKS would refuse %s", signed)
	}
	return q.Get("X-Amz-Security-Token")
}

func TestEachCloudLogsInReusesItsTokenAndRenewsIt(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	certificate, err := cert.NewSelfSignedCACert(cert.Config{CommonName: "hub"}, key)
	if err != nil {
		t.Fatal(err)
	}
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})
	googleKey := func(v *vendor) string {
		return fmt.Sprintf(`{"type":"service_account","client_email":"hub@example.com","private_key":%q,"token_uri":%q}`, keyPEM, v.URL)
	}
	azureWorkload := func(t *testing.T) string {
		path := write(t, "projected")
		t.Setenv("AZURE_FEDERATED_TOKEN_FILE", path)
		t.Setenv("AZURE_TENANT_ID", "tenant")
		t.Setenv("AZURE_CLIENT_ID", "hub")
		return path
	}
	const jwtGrant = "urn:ietf:params:oauth:grant-type:jwt-bearer"

	for name, tc := range map[string]struct {
		identityType string
		credentials  func(*testing.T, *vendor) string // "" for the injected identity
		allowLocal   bool
		field, value string // what the token server must be sent
	}{
		"EKS web identity": {typeAWS, func(t *testing.T, _ *vendor) string {
			t.Setenv("AWS_ROLE_ARN", "arn:aws:iam::111122223333:role/hub")
			t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", write(t, "projected"))
			return ""
		}, false, "WebIdentityToken", "projected"},
		"GKE key saved on Windows": {typeGoogle, func(_ *testing.T, v *vendor) string {
			return "\ufeff" + googleKey(v) + "\r\n"
		}, false, "grant_type", jwtGrant},
		"GKE injected": {typeGoogle, func(t *testing.T, v *vendor) string {
			t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", write(t, googleKey(v)))
			return ""
		}, false, "grant_type", jwtGrant},
		"GKE federation with consent": {typeGoogle, func(t *testing.T, v *vendor) string {
			return fmt.Sprintf(`{"type":"external_account","audience":"pool","subject_token_type":"jwt","token_url":%q,"credential_source":{"file":%q}}`,
				v.URL, write(t, "projected"))
		}, true, "subject_token", "projected"},
		"AKS secret": {typeAzurePrincipal, func(_ *testing.T, v *vendor) string {
			return fmt.Sprintf(`{"tenantId":"tenant","clientId":"hub","clientSecret":"s3cret","authorityHost":%q}`, v.URL)
		}, false, "client_secret", "s3cret"},
		"AKS certificate": {typeAzurePrincipal, func(*testing.T, *vendor) string {
			return fmt.Sprintf(`{"tenantId":"tenant","clientId":"hub","clientCertificate":%q}`, string(certPEM)+string(keyPEM))
		}, false, "scope", "aks-app/.default"},
		"AKS workload": {typeAzureWorkload, func(t *testing.T, v *vendor) string {
			return fmt.Sprintf(`{"serverId":"own-app","federatedTokenFile":%q,"authorityHost":"%s/"}`, azureWorkload(t), v.URL)
		}, false, "scope", "own-app/.default"},
		"AKS workload injected": {typeAzureWorkload, func(t *testing.T, _ *vendor) string {
			azureWorkload(t)
			return ""
		}, false, "client_assertion", "projected"},
	} {
		for life, want := range map[time.Duration][2]string{
			time.Hour:       {"token-1", "token-1"},
			5 * time.Second: {"token-1", "token-2"},
		} {
			t.Run(fmt.Sprint(name, " ", life), func(t *testing.T) {
				v := newVendor(t, life)
				var credentials []byte
				if text := tc.credentials(t, v); text != "" {
					credentials = []byte(text)
				}
				got := tokensSent(t, v, tc.identityType, credentials, tc.allowLocal)
				if tc.identityType == typeAWS {
					got = [2]string{eksSession(t, got[0]), eksSession(t, got[1])}
				}
				if got != want {
					t.Errorf("the cluster saw %v, want %v", got, want)
				}
				if sent := v.forms[0].Get(tc.field); !strings.HasPrefix(sent, tc.value) {
					t.Errorf("the token server saw %s=%q, want %q", tc.field, sent, tc.value)
				}
			})
		}
	}
}

func TestABareGoogleTokenIsSentAsItIs(t *testing.T) {
	if got := tokensSent(t, newVendor(t, time.Hour), typeGoogle, []byte("ya29.abc\n"), false); got[0] != "ya29.abc" {
		t.Errorf("the cluster saw %q", got[0])
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	v := newVendor(t, time.Hour)
	path := write(t, "s3cret")
	external := fmt.Sprintf(`{"type":"external_account","token_url":%q,"credential_source":{"file":%q}}`, v.URL, path)
	for _, tc := range []struct{ identityType, credentials, want string }{
		{"UpboundTokens", "s3cret", `"UpboundTokens" is not supported`},
		{"NebiusServiceAccountCredentials", "s3cret", `"NebiusServiceAccountCredentials" is not supported`},
		{typeAWS, "s3cret", "must be InjectedIdentity"},
		{typeGoogle, " \n", "empty"},
		{typeGoogle, "key: s3cret", "neither a JSON file nor"},
		{typeGoogle, external, "external_account would have the hub read"},
		{typeGoogle, `{"type":"impersonated_service_account","source_credentials":` + external + `}`, "external_account would have the hub read"},
		{typeAzurePrincipal, `{"clientSecret":"s3cret"}`, "need tenantId"},
		{typeAzurePrincipal, fmt.Sprintf(`{"tenantId":"t","clientId":"c","clientCertificate":%q}`, path), "not PEM would have the hub read"},
		{typeAzureWorkload, fmt.Sprintf(`{"federatedTokenFile":%q}`, path), "federatedTokenFile other than"},
		{typeAzureWorkload, fmt.Sprintf(`{"authorityHost":"%s/other"}`, v.URL), "authorityHost other than"},
	} {
		err := Wrap(t.Context(), &rest.Config{}, tc.identityType, []byte(tc.credentials), "prod", Options{Client: v.Client()})
		if err == nil || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s with %s: got %v, want %q and no secret", tc.identityType, tc.credentials, err, tc.want)
		}
	}
}

func TestAnEKSClusterIsKnownByNameOrARN(t *testing.T) {
	for _, tc := range []struct{ given, host, want string }{
		{"arn:aws-cn:eks:cn-north-1:111122223333:cluster/prod", "", "prod cn-north-1 <nil>"},
		{"prod", "https://AB12.gr7.us-west-2.eks.amazonaws.com", "prod us-west-2 <nil>"},
		{"prod", "https://proxy.example.com", "prod  <nil>"},
		{"arn:aws:iam::111122223333:role/hub", "", `  "arn:aws:iam::111122223333:role/hub" is not the ARN of an EKS cluster`},
	} {
		name, region, err := eksCluster(tc.given, tc.host)
		if got := fmt.Sprintf("%s %s %v", name, region, err); got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.given, got, tc.want)
		}
	}
}
