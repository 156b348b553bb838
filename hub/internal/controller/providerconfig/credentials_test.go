package providerconfig

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
)

// planted is in each bad credential, and must come out nowhere.
const planted = "planted-s3cret"

const (
	server = "server: https://127.0.0.1:6443"
	token  = "token: " + planted
)

var loader = credentialLoader{hub: &rest.Config{UserAgent: "axle-hub"}}

func kubeconfigOf(cluster, user string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: dev
contexts: [{name: dev, context: {cluster: dev, user: hub}}]
clusters: [{name: dev, cluster: {%s}}]
users: [{name: hub, user: {%s}}]
`, cluster, user)
}

func TestCredentialsThatCannotBeUsedSayWhyAndQuoteNoSecret(t *testing.T) {
	const flag = "--allow-local-credentials"
	clean := kubeconfigOf(server, token)
	for name, tc := range map[string]struct {
		kubeconfig, spec string
		want             []string
	}{
		"a plugin":            {kubeconfig: kubeconfigOf(server, "exec: {command: "+planted+"}"), want: []string{"exec", flag}},
		"an auth provider":    {kubeconfig: kubeconfigOf(server, "auth-provider: {name: oidc}"), want: []string{"auth-provider", flag}},
		"a token file":        {kubeconfig: kubeconfigOf(server, "tokenFile: "+planted), want: []string{"tokenFile", flag}},
		"certificate files":   {kubeconfig: kubeconfigOf(server, "client-certificate: "+planted+", client-key: "+planted), want: []string{"client-certificate and client-key", flag}},
		"a CA file":           {kubeconfig: kubeconfigOf(server+", certificate-authority: "+planted, token), want: []string{"certificate-authority", flag}},
		"a bad proxy":         {kubeconfig: kubeconfigOf(server+", proxy-url: 'hub:"+planted+"@127.0.0.1'", token), want: []string{"proxy-url"}},
		"no kubeconfig":       {kubeconfig: "users: " + planted, want: []string{"not a kubeconfig"}},
		"no text":             {kubeconfig: clean + "\xff", want: []string{"not a kubeconfig"}},
		"an unknown context":  {kubeconfig: strings.Replace(clean, "current-context: dev", "current-context: prod", 1), want: []string{"current-context"}},
		"an unknown cluster":  {kubeconfig: strings.Replace(clean, "cluster: dev", "cluster: prod", 1), want: []string{`no cluster "prod"`}},
		"an unknown user":     {kubeconfig: strings.Replace(clean, "user: hub", "user: me", 1), want: []string{`no user "me"`}},
		"the hub's files":     {spec: "credentials: {source: Filesystem, fs: {path: " + planted + "}}", want: []string{"Filesystem", flag}},
		"the hub's variables": {spec: "credentials: {source: Environment, env: {name: SPOKE}}", want: []string{"Environment", flag}},
		"no source":           {spec: "credentials: {source: None}", want: []string{"names no credentials"}},
		"an unknown identity": {spec: pushSpec + ", identity: {type: UpboundTokens, source: InjectedIdentity}", want: []string{`"UpboundTokens" is not supported`}},
	} {
		t.Run(name, func(t *testing.T) {
			c := credentials{kubeconfig: []byte(tc.kubeconfig)}
			if tc.spec != "" {
				c = loader.read(t.Context(), configWith(t, tc.spec))
			}
			_, err := loader.restConfig(t.Context(), c)
			if err == nil || strings.Contains(err.Error(), planted) {
				t.Fatalf("the error is %v", err)
			}
			for _, want := range tc.want {
				if !strings.Contains(err.Error(), want) {
					t.Errorf("%q is not in %q", want, err)
				}
			}
		})
	}
}

func TestAKubeconfigWorksAsPeopleSaveIt(t *testing.T) {
	clean := kubeconfigOf(server, token)
	for name, text := range map[string]string{
		"from Windows":                      "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"without a current context":         strings.Replace(clean, "current-context: dev\n", "", 1),
		"with a line break after the token": kubeconfigOf(server, `token: "`+planted+`\n"`),
		"with another user's plugin":        strings.Replace(clean, "users: [", "users: [{name: unused, user: {exec: {command: unused}}}, ", 1),
	} {
		cfg, err := loader.restConfig(t.Context(), credentials{kubeconfig: []byte(text)})
		if err != nil || cfg.Host != "https://127.0.0.1:6443" || cfg.BearerToken != planted || cfg.ExecProvider != nil || cfg.UserAgent != "axle-hub" {
			t.Errorf("%s: got %v, %v", name, cfg, err)
		}
	}
}

func TestAnIdentityReplacesTheUsersCredentialsButNotItsImpersonation(t *testing.T) {
	cfg, err := loader.restConfig(t.Context(), credentials{
		kubeconfig: []byte(kubeconfigOf(server, token+", as: deployer, as-uid: '7', as-groups: [shop], as-user-extra: {team: [a]}")),
		identity:   configWith(t, pushSpec+", identity: {type: GoogleApplicationCredentials, source: InjectedIdentity}").Spec.Identity,
		login:      []byte("access-token"),
	})
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(cfg.Impersonate); got != "{deployer 7 [shop] map[team:[a]]}" || cfg.BearerToken != "" {
		t.Errorf("it impersonates %s, with the token %q", got, cfg.BearerToken)
	}
}
