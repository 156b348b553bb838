package packages_test

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/util/cert"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

// The hosts of the clouds' registries, and of Azure's login. The suite's proxy leads them all to startClouds's server.
const (
	ecrHost    = "111122223333.dkr.ecr.eu-west-1.amazonaws.com"
	googleHost = "europe-west1-docker.pkg.dev"
	acrHost    = "platform.azurecr.io"
	entraHost  = "login.example.com"
	// lookalikeHost is nobody's cloud, and would take any of their logins.
	lookalikeHost = "platform.azurecr.io.example.com"
)

const workloadToken = "the-pods-token"

// cloudLogins holds the user and password that each registry takes.
var cloudLogins = map[string]string{
	ecrHost: "AWS:ecr-token", googleHost: "oauth2accesstoken:google-token", acrHost: "00000000-0000-0000-0000-000000000000:acr-token",
}

// startClouds serves the images as the three clouds' registries, and mocks their token services as their docs
// describe them. It returns the variables that each cloud gives a pod with a workload identity.
func startClouds(images http.Handler) []string {
	mux := http.NewServeMux()
	answer := func(pattern string, allowed func(*http.Request) bool, body string) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if !allowed(r) {
				http.Error(w, "who are you?", http.StatusForbidden)
				return
			}
			w.Header().Set("Content-Type", "application/json")
			_, _ = fmt.Fprint(w, body)
		})
	}
	anyone := func(*http.Request) bool { return true }
	mux.HandleFunc("/v2/", func(w http.ResponseWriter, r *http.Request) {
		user, password, given := r.BasicAuth()
		if given && r.Host == lookalikeHost {
			stray.Store(r.Host + " with a login")
		}
		if user+":"+password != cloudLogins[r.Host] {
			w.Header().Set("WWW-Authenticate", `Basic realm="cloud"`)
			http.Error(w, "a login is needed", http.StatusUnauthorized)
			return
		}
		images.ServeHTTP(w, r)
	})
	answer("POST /sts/", func(r *http.Request) bool { return r.FormValue("WebIdentityToken") == workloadToken },
		`<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>ASIAHUB</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
<SessionToken>t</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`)
	answer("POST /ecr/", func(r *http.Request) bool {
		signature := r.Header.Get("Authorization")
		return strings.HasSuffix(r.Header.Get("X-Amz-Target"), ".GetAuthorizationToken") &&
			strings.Contains(signature, "Credential=ASIAHUB/") && strings.Contains(signature, "/eu-west-1/ecr/")
	}, `{"authorizationData": [{"authorizationToken": "`+base64.StdEncoding.EncodeToString([]byte(cloudLogins[ecrHost]))+`"}]}`)
	answer("GET /computeMetadata/v1/instance/service-accounts/default/token", func(r *http.Request) bool { return r.Header.Get("Metadata-Flavor") == "Google" },
		`{"access_token": "google-token", "token_type": "Bearer", "expires_in": 3600}`)
	answer("GET "+entraHost+"/tenant/v2.0/.well-known/openid-configuration", anyone, fmt.Sprintf(
		`{"token_endpoint": "https://%[1]s/tenant/token", "authorization_endpoint": "https://%[1]s/tenant/authorize", "issuer": "https://%[1]s/tenant/v2.0"}`, entraHost))
	answer("POST "+entraHost+"/tenant/token", func(r *http.Request) bool {
		return r.FormValue("client_assertion") == workloadToken && strings.Contains(r.FormValue("scope"), "https://containerregistry.azure.net/.default")
	}, `{"access_token": "entra-token", "token_type": "Bearer", "expires_in": 3600}`)
	answer("POST "+acrHost+"/oauth2/exchange", func(r *http.Request) bool {
		return r.FormValue("grant_type") == "access_token" && r.FormValue("service") == acrHost && r.FormValue("access_token") == "entra-token"
	}, `{"refresh_token": "acr-token"}`)

	hosts := []string{ecrHost, googleHost, acrHost, entraHost, lookalikeHost}
	certificate, key, err := cert.GenerateSelfSignedCertKey(hosts[0], nil, hosts[1:])
	secure, plain := httptest.NewUnstartedServer(mux), httptest.NewServer(mux)
	secure.TLS = &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair(must(certificate, err), key))}}
	secure.StartTLS()
	for _, name := range hosts {
		services.Store(name+":443", secure.Listener.Addr().String())
	}
	ca, token := filepath.Join(dir, "clouds.pem"), filepath.Join(dir, "token")
	must(0, os.WriteFile(ca, certificate, 0o600))
	must(0, os.WriteFile(token, []byte(workloadToken), 0o600))
	return []string{
		"SSL_CERT_FILE=" + ca, "HOME=" + dir, "GOOGLE_APPLICATION_CREDENTIALS=", "GCE_METADATA_HOST=" + plain.Listener.Addr().String(),
		"AWS_ACCESS_KEY_ID=", "AWS_PROFILE=", "AWS_CA_BUNDLE=", "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ROLE_ARN=arn:aws:iam::111122223333:role/hub", "AWS_WEB_IDENTITY_TOKEN_FILE=" + token,
		"AWS_ENDPOINT_URL_STS=" + plain.URL + "/sts/", "AWS_ENDPOINT_URL_ECR=" + plain.URL + "/ecr/",
		"AZURE_TENANT_ID=tenant", "AZURE_CLIENT_ID=hub", "AZURE_FEDERATED_TOKEN_FILE=" + token, "AZURE_AUTHORITY_HOST=https://" + entraHost,
	}
}

func TestACloudsRegistryIsReachedWithTheHubsIdentity(t *testing.T) {
	t.Parallel()
	from := func(registry string) testenv.Ref {
		name := testenv.Name(t)
		publish(t, name+":v1", description("Configuration", name, "", ""))
		return env.Hub.Applyf(t, `{apiVersion: pkg.crossplane.io/v1, kind: Configuration, metadata: {name: %[1]s}, spec: {package: "%[2]s/%[1]s:v1"}}`, name, registry)
	}
	for registry := range cloudLogins {
		waitHealthy(t, from(registry))
	}
	refused := from(lookalikeHost)
	env.Hub.WaitCondition(t, refused, "Installed", "False", "401")
	env.Hub.Delete(t, refused)
	for _, token := range []string{workloadToken, "ecr-token", "google-token", "entra-token", "acr-token"} {
		if strings.Contains(env.Axle.Log(), token) {
			t.Errorf("the hub has logged %s", token)
		}
	}
}

func TestOnlyASignedImageIsInstalledAndItRunsByDigest(t *testing.T) {
	t.Parallel()
	name, cosign := testenv.Name(t), testenv.NewCosign(t, "SSL_CERT_FILE="+filepath.Join(dir, "ca.pem"), "DOCKER_CONFIG="+dir)
	env.Hub.Applyf(t, `{apiVersion: pkg.crossplane.io/v1beta1, kind: ImageConfig, metadata: {name: %[1]s}, spec: {matchImages: [{prefix: "%[2]s/%[1]s"}],
  verification: {provider: Cosign, cosign: {authorities: [{name: team, key: {secretRef: {name: %[1]s, key: cosign.pub}}}]}}}}`, name, host)
	signed := publish(t, name+":v1", description("Provider", name, "v1", ""))
	cosign.Sign(t, signed, false)

	pkg := install(t, "Provider", name, signed, quickTrial(t, name))
	env.Hub.WaitCondition(t, pkg, "Installed", "False", "ImageConfig "+name, "read the key in Secret")
	env.Hub.Applyf(t, `{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: %s}, stringData: {cosign.pub: %q}}`, name, testenv.HubNamespace, cosign.PublicKey)
	revision := waitHealthy(t, pkg).Str("status.currentRevision")
	digest := env.Hub.Get(t, testenv.KindOf("pkg.crossplane.io/v1", "ProviderRevision").Named(revision)).Str("spec.digest")
	want(t, env.Hub.Get(t, hubDeployment(revision)), map[string]string{containerPath + "image": signed + "@" + digest})

	env.Hub.Patch(t, pkg, "spec: {package: '"+publish(t, name+":v2", description("Provider", name, "v2", ""))+"'}")
	refused := env.Hub.WaitCondition(t, pkg, "Installed", "False", ":v1 stays in place", "authority team: the registry has no signature")
	want(t, refused, map[string]string{"status.currentRevision": revision})
	env.Hub.Patch(t, pkg, "spec: {package: '"+signed+"'}")
	waitHealthy(t, pkg)
}
