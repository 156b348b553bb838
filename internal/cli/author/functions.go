package author

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"path"
	"path/filepath"
	"slices"

	"k8s.io/client-go/transport"

	"github.com/axle-hub/axle/apis/field"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/internal/composition/function/remote"
	"github.com/axle-hub/axle/internal/composition/render"
	"github.com/axle-hub/axle/internal/content/manifest"
	"github.com/axle-hub/axle/internal/content/xpkg"
)

const (
	annotationInsecure = "axle.dev/insecure"

	annotationRuntime           = "render.crossplane.io/runtime"
	annotationDevelopmentTarget = "render.crossplane.io/runtime-development-target"
	defaultDevelopmentTarget    = "localhost:9443"
)

// functionResolver finds endpoints among the Functions of a file.
func functionResolver(docs []manifest.Document, tlsDir string) remote.Resolver {
	return func(_ context.Context, name string) (remote.Endpoint, error) {
		i := slices.IndexFunc(docs, func(d manifest.Document) bool { return d.GetKind() == "Function" && d.GetName() == name })
		if i < 0 {
			return remote.Endpoint{}, fmt.Errorf("%w: it is not built in, so start it and list it in a FUNCTIONS file", render.ErrUnknownFunction)
		}
		annotations := docs[i].GetAnnotations()
		repository, _, _ := xpkg.Split(field.Text(docs[i].Object, "spec", "package"))
		image := path.Base(repository)
		switch target := annotations[pkgv1.AnnotationEndpoint]; {
		case target != "" && annotations[annotationInsecure] == "true":
			return remote.Endpoint{Target: target, Insecure: true}, nil
		case target != "":
			config, err := clientTLS(tlsDir)
			return remote.Endpoint{Target: target, TLS: config}, err
		case annotations[annotationRuntime] == "Development":
			return remote.Endpoint{Target: cmp.Or(annotations[annotationDevelopmentTarget], defaultDevelopmentTarget), Insecure: true}, nil
		case render.IsBuiltin(image):
			return remote.Endpoint{}, render.AliasError(image)
		}
		return remote.Endpoint{}, docs[i].Errorf("metadata", "axle render starts no containers: run the function, and give its address in the annotation %s", pkgv1.AnnotationEndpoint)
	}
}

func clientTLS(dir string) (*tls.Config, error) {
	if dir == "" {
		return nil, fmt.Errorf(`give --function-tls-dir, or annotate the Function with %s: "true"`, annotationInsecure)
	}
	return transport.TLSConfigFor(&transport.Config{TLS: transport.TLSConfig{
		CertFile: filepath.Join(dir, "tls.crt"), KeyFile: filepath.Join(dir, "tls.key"), CAFile: filepath.Join(dir, "ca.crt"),
	}})
}
