package spoke

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	rbacv1apply "k8s.io/client-go/applyconfigurations/rbac/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/retry"
)

const (
	accountName  = "axle-hub"
	tokenName    = accountName + "-token"
	identifyRole = accountName + "-identify"
	tokenWait    = 30 * time.Second
)

// tokenBackoff lasts about 6 s. An API server checks a token against its cache, which may not have a new one yet.
var tokenBackoff = wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Steps: 8}

// serviceAccount describes the hub's ServiceAccount on a spoke.
type serviceAccount struct {
	// Namespace holds it, and is made if missing.
	Namespace string
	// ClusterRole is what it may do.
	ClusterRole string
	// Server is the address at which the hub reaches the spoke, if that is not the administrator's.
	Server string
}

// validate refuses a Server to which the token could not be sent safely.
func (a serviceAccount) validate() error {
	if u, err := url.Parse(a.Server); a.Server != "" && (err != nil || u.Scheme != "https" || u.Host == "") {
		return fmt.Errorf("the server is %q: give it as https://HOST[:PORT]", a.Server)
	}
	return nil
}

// kubeconfig creates the account unless it exists, and returns a kubeconfig that needs no plugin or
// file. None of admin's own credentials are in it.
func (a serviceAccount) kubeconfig(ctx context.Context, admin *rest.Config) ([]byte, error) {
	admin = rest.CopyConfig(admin)
	if err := rest.LoadTLSFiles(admin); err != nil {
		return nil, err
	}
	spoke, err := kubernetes.NewForConfig(admin)
	if err != nil {
		return nil, err
	}
	if err := a.create(ctx, spoke); err != nil {
		return nil, fmt.Errorf("make ServiceAccount %s/%s on the spoke: %w", a.Namespace, accountName, err)
	}
	token, err := a.awaitToken(ctx, spoke)
	if err != nil {
		return nil, fmt.Errorf("read the token in Secret %s/%s on the spoke: %w", a.Namespace, tokenName, err)
	}
	server := &clientcmdapi.Cluster{Server: cmp.Or(a.Server, admin.Host), CertificateAuthorityData: admin.CAData, InsecureSkipTLSVerify: admin.Insecure}
	if a.Server == "" {
		server.TLSServerName = admin.ServerName
		if err := checkToken(ctx, admin, token, tokenBackoff); err != nil {
			return nil, err
		}
	}
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"spoke": server},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{accountName: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"spoke": {Cluster: "spoke", AuthInfo: accountName}},
		CurrentContext: "spoke",
	})
}

func (a serviceAccount) create(ctx context.Context, spoke kubernetes.Interface) error {
	if _, err := spoke.RbacV1().ClusterRoles().Get(ctx, a.ClusterRole, metav1.GetOptions{}); err != nil {
		return err
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: a.Namespace}}
	if _, err := spoke.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	apply := metav1.ApplyOptions{FieldManager: "axle-spoke-add", Force: true}
	if _, err := spoke.CoreV1().ServiceAccounts(a.Namespace).Apply(ctx, corev1apply.ServiceAccount(accountName, a.Namespace), apply); err != nil {
		return err
	}

	// One binding for each namespace, so that two hubs can share a spoke. Its role cannot be
	// changed, and a second binding would leave the old rights in place.
	name := accountName + ":" + a.Namespace
	bindings := spoke.RbacV1().ClusterRoleBindings()
	if old, err := bindings.Get(ctx, name, metav1.GetOptions{}); err == nil && old.RoleRef.Name != a.ClusterRole {
		return fmt.Errorf("it has the role %s: delete ClusterRoleBinding %s to give it %s instead", old.RoleRef.Name, name, a.ClusterRole)
	}
	if _, err := bindings.Apply(ctx, a.binding(name, a.ClusterRole), apply); err != nil {
		return err
	}
	if err := a.allowIdentifying(ctx, spoke, apply); err != nil {
		return err
	}

	// A token in a Secret does not expire, and deleting the Secret revokes it.
	token := corev1apply.Secret(tokenName, a.Namespace).WithType(corev1.SecretTypeServiceAccountToken).
		WithAnnotations(map[string]string{corev1.ServiceAccountNameKey: accountName})
	_, err := spoke.CoreV1().Secrets(a.Namespace).Apply(ctx, token, apply)
	return err
}

func (a serviceAccount) binding(name, role string) *rbacv1apply.ClusterRoleBindingApplyConfiguration {
	return rbacv1apply.ClusterRoleBinding(name).
		WithRoleRef(rbacv1apply.RoleRef().WithAPIGroup(rbacv1.GroupName).WithKind("ClusterRole").WithName(role)).
		WithSubjects(rbacv1apply.Subject().WithKind(rbacv1.ServiceAccountKind).WithNamespace(a.Namespace).WithName(accountName))
}

// allowIdentifying lets an account with a narrow role read kube-system, by whose UID the hub knows the cluster.
func (a serviceAccount) allowIdentifying(ctx context.Context, spoke kubernetes.Interface, apply metav1.ApplyOptions) error {
	if a.ClusterRole == "cluster-admin" {
		return nil
	}
	role := rbacv1apply.ClusterRole(identifyRole).WithRules(rbacv1apply.PolicyRule().
		WithAPIGroups(corev1.GroupName).WithResources("namespaces").WithResourceNames(metav1.NamespaceSystem).WithVerbs("get"))
	if _, err := spoke.RbacV1().ClusterRoles().Apply(ctx, role, apply); err != nil {
		return err
	}
	_, err := spoke.RbacV1().ClusterRoleBindings().Apply(ctx, a.binding(identifyRole+":"+a.Namespace, identifyRole), apply)
	return err
}

func (a serviceAccount) awaitToken(ctx context.Context, spoke kubernetes.Interface) (token string, err error) {
	err = wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, tokenWait, true, func(ctx context.Context) (bool, error) {
		secret, err := spoke.CoreV1().Secrets(a.Namespace).Get(ctx, tokenName, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		token = string(secret.Data[corev1.ServiceAccountTokenKey])
		return token != "", nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return "", fmt.Errorf("kube-controller-manager has not filled it in after %s", tokenWait)
	}
	return token, err
}

// checkToken fails if the address is that of a login proxy, which accepts no ServiceAccount tokens.
func checkToken(ctx context.Context, admin *rest.Config, token string, backoff wait.Backoff) error {
	cfg := rest.AnonymousClientConfig(admin)
	cfg.BearerToken = token
	spoke, err := kubernetes.NewForConfig(cfg)
	if err != nil {
		return err
	}
	err = retry.OnError(backoff, apierrors.IsUnauthorized, func() error {
		_, err := spoke.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
		return err
	})
	if apierrors.IsUnauthorized(err) {
		return fmt.Errorf("%s does not accept the ServiceAccount's token: give the API server's own address with --server", admin.Host)
	}
	return nil
}
