package source

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/fence"
)

// maxPayloadBytes is the most that GitHub sends.
const maxPayloadBytes = 25 << 20

// webhook takes push notifications. It passes one on through an annotation, so any replica can
// take it. The payload is only signed, never parsed: git is asked what changed.
type webhook struct {
	hub       client.Client
	namespace string
	// writes bounds what replayed notifications can cost the API server.
	writes *rate.Limiter
}

func newWebhookServer(address string, hub client.Client, namespace string) *http.Server {
	mux := http.NewServeMux()
	mux.Handle("POST /sources/{name}", &webhook{hub, namespace, rate.NewLimiter(5, 20)})
	return &http.Server{Addr: address, Handler: mux, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, MaxHeaderBytes: 64 << 10}
}

func (h *webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status, err := h.receive(w, r)
	if err != nil {
		webhooksTotal.WithLabelValues("refused").Inc()
		http.Error(w, err.Error(), status)
		return
	}
	webhooksTotal.WithLabelValues("accepted").Inc()
	w.WriteHeader(status)
}

func (h *webhook) receive(w http.ResponseWriter, r *http.Request) (int, error) {
	src := &fleet.Source{}
	token, err := h.token(r.Context(), r.PathValue("name"), src)
	if err != nil {
		log.Log.Error(err, "Cannot check a push notification")
		return http.StatusServiceUnavailable, errors.New("the hub is not ready")
	}
	signature := hmac.New(sha256.New, token)
	if _, err := io.Copy(signature, http.MaxBytesReader(w, r.Body, maxPayloadBytes)); err != nil {
		return http.StatusRequestEntityTooLarge, fmt.Errorf("the payload is incomplete, or larger than %d MiB", maxPayloadBytes>>20)
	}
	// One answer for all, so that a stranger learns no Source's name.
	if len(token) == 0 || !authentic(r.Header, token, signature.Sum(nil)) {
		return http.StatusUnauthorized, errors.New("no Source of that name has a webhook that matches the signature")
	}
	if !h.writes.Allow() {
		return http.StatusTooManyRequests, errors.New("too many notifications")
	}
	before := src.DeepCopy()
	metav1.SetMetaDataAnnotation(&src.ObjectMeta, fleet.AnnotationSyncRequested, "push at "+time.Now().UTC().Format(time.RFC3339Nano))
	if err := h.hub.Patch(r.Context(), src, client.MergeFrom(before)); err != nil {
		log.Log.Error(err, "Cannot pass on a push notification", "source", src.Name)
		return http.StatusServiceUnavailable, errors.New("the hub could not record the notification")
	}
	return http.StatusAccepted, nil
}

// token is empty if there is no such Source, webhook or Secret.
func (h *webhook) token(ctx context.Context, name string, src *fleet.Source) ([]byte, error) {
	if err := h.hub.Get(ctx, client.ObjectKey{Name: name}, src); err != nil || src.Spec.Webhook == nil {
		return nil, client.IgnoreNotFound(err)
	}
	secret := &corev1.Secret{}
	err := h.hub.Get(ctx, fence.SourceSecret(src.Spec.Webhook.SecretRef, h.namespace), secret)
	return bytes.TrimSpace(secret.Data["token"]), client.IgnoreNotFound(err)
}

// authentic takes the signatures of GitHub, Gitea, Forgejo and Bitbucket, and GitLab's plain token.
func authentic(header http.Header, token, signature []byte) bool {
	for _, name := range []string{"X-Hub-Signature-256", "X-Hub-Signature"} {
		if text, ok := strings.CutPrefix(header.Get(name), "sha256="); ok {
			given, err := hex.DecodeString(text)
			return err == nil && hmac.Equal(given, signature)
		}
	}
	return hmac.Equal([]byte(header.Get("X-Gitlab-Token")), token)
}
