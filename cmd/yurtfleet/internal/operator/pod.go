package operator

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// The admission policy that keeps one node from getting a client certificate in another's name, and the rule that does it.
const (
	policyName = "yurtfleet-node-client-certificates"
	policyRule = "object.spec.signerName != 'kubernetes.io/kube-apiserver-client' || " +
		"!request.userInfo.groups.exists(g, g == 'system:nodes' || g.startsWith('system:bootstrappers'))"
)

// checkPolicy keeps a pod from working without it. yurt-manager approves a client certificate for any node's
// name, and with a master's, a stolen edge host could get this pod's credentials, and so the Secret.
func (o *operator) checkPolicy(ctx context.Context) error {
	if !o.isPod {
		return nil
	}
	api := o.typed.AdmissionregistrationV1()
	policy, policyErr := api.ValidatingAdmissionPolicies().Get(ctx, policyName, metav1.GetOptions{})
	binding, bindingErr := api.ValidatingAdmissionPolicyBindings().Get(ctx, policyName, metav1.GetOptions{})
	err := errors.Join(policyErr, bindingErr)
	if err == nil && !isEnforced(policy.Spec, binding.Spec) {
		err = errors.New("it has been weakened")
	}
	if err != nil {
		return fmt.Errorf("the operator does not run in a cluster without the admission policy %s: %w\nhint: it is part of: yurtfleet operator manifests", policyName, err)
	}
	return nil
}

func isEnforced(policy admissionv1.ValidatingAdmissionPolicySpec, binding admissionv1.ValidatingAdmissionPolicyBindingSpec) bool {
	return slices.ContainsFunc(policy.Validations, func(v admissionv1.Validation) bool { return v.Expression == policyRule }) &&
		len(policy.MatchConditions) == 0 && binding.MatchResources == nil &&
		binding.PolicyName == policyName && slices.Contains(binding.ValidationActions, admissionv1.Deny)
}

// writePodKubeconfig makes a file that names the pod's token, and holds no secret itself.
func writePodKubeconfig() (path string, err error) {
	config, err := rest.InClusterConfig()
	if err != nil {
		return "", fmt.Errorf("%w\nhint: outside a pod, give --kubeconfig", err)
	}
	kubeconfig := clientcmdapi.NewConfig()
	kubeconfig.Clusters[name] = &clientcmdapi.Cluster{Server: config.Host, CertificateAuthority: config.CAFile}
	kubeconfig.AuthInfos[name] = &clientcmdapi.AuthInfo{TokenFile: config.BearerTokenFile}
	kubeconfig.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	kubeconfig.CurrentContext = name
	file, err := os.CreateTemp("", "yurtfleet-kubeconfig-")
	if err != nil {
		return "", err
	}
	return file.Name(), errors.Join(file.Close(), clientcmd.WriteToFile(*kubeconfig, file.Name()))
}
