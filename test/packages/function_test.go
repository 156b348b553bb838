package packages_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"strings"
	"testing"

	fnv1 "github.com/crossplane/function-sdk-go/proto/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

// greeter composes one ConfigMap.
type greeter struct {
	fnv1.UnimplementedFunctionRunnerServiceServer
	name string
}

func (g greeter) RunFunction(context.Context, *fnv1.RunFunctionRequest) (*fnv1.RunFunctionResponse, error) {
	configMap, err := structpb.NewStruct(map[string]any{
		"apiVersion": "v1", "kind": "ConfigMap",
		"metadata": map[string]any{"name": g.name, "namespace": "default"},
		"data":     map[string]any{"greeting": "from the function"},
	})
	return &fnv1.RunFunctionResponse{Desired: &fnv1.State{Resources: map[string]*fnv1.Resource{
		"map": {Resource: configMap, Ready: fnv1.Ready_READY_TRUE},
	}}}, err
}

func TestAPipelineCallsAPackagedFunctionOverMutualTLS(t *testing.T) {
	t.Parallel()
	name := testenv.Name(t)
	group := name + ".example.org"
	function := waitHealthy(t, install(t, "Function", name, publish(t, name+":v1.0.0", description("Function", name, "", ""), crd(group, "Input", "v1"))))
	deployment := env.Hub.Get(t, hubDeployment(function.Str("status.currentRevision")))
	want(t, deployment, map[string]string{containerPath + "env[0].name": "TLS_SERVER_CERTS_DIR", containerPath + "ports[1].name": "grpc"})
	want(t, env.Hub.Get(t, testenv.Service.In(testenv.HubNamespace, name)), map[string]string{"spec.clusterIP": "None"})

	// The pod is played here, with the certificates that it would mount.
	mounted, callers := hubSecret(t, deployment.Str(podPath+"volumes[0].secret.secretName")), x509.NewCertPool()
	callers.AppendCertsFromPEM(mounted["ca.crt"])
	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(&tls.Config{
		Certificates: []tls.Certificate{must(tls.X509KeyPair(mounted["tls.crt"], mounted["tls.key"]))},
		ClientAuth:   tls.RequireAndVerifyClientCert, ClientCAs: callers, MinVersion: tls.VersionTLS12,
	})))
	fnv1.RegisterFunctionRunnerServiceServer(server, greeter{name: name})
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	services.Store(strings.TrimPrefix(function.Str("status.endpoint"), "dns:///"), listener.Addr().String())

	env.Hub.Apply(t, xrd(group, "Cart", "string"))
	env.Hub.Applyf(t, `{apiVersion: apiextensions.crossplane.io/v1, kind: Composition, metadata: {name: %[1]s},
  spec: {compositeTypeRef: {apiVersion: %[2]s/v1, kind: Cart}, mode: Pipeline, pipeline: [{step: greet, functionRef: {name: %[1]s}}]}}`, name, group)
	shop{name, group}.newCart(t)
	want(t, env.Hub.Get(t, testenv.ConfigMap.In("default", name)), map[string]string{"data.greeting": "from the function"})
}
