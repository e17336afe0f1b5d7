package plays

import "github.com/yurtfleet/yurtfleet/playbook"

// learnSecrets tells the redactor the inventory's secrets, and returns a prompt that tells it each answer.
func (f *fleet) learnSecrets() func(question string) (string, error) {
	secrets := &f.cluster.Secrets
	for _, host := range f.Inventory.Hosts {
		secrets.Add(string(host.SSH.Password), string(host.SSH.SudoPassword), string(host.SSH.Key))
	}
	if f.Prompt == nil {
		return nil
	}
	return func(question string) (string, error) {
		answer, err := f.Prompt(question)
		secrets.Add(answer)
		return answer, err
	}
}

// emit is the only way out for an event.
func (f *fleet) emit(event playbook.Event) {
	if f.Events != nil {
		event.Message, event.Err = f.cluster.Secrets.String(event.Message), f.cluster.Secrets.Error(event.Err)
		f.Events(event)
	}
}

// summaryOf is the only way out for a host's result.
func (f *fleet) summaryOf(h *machine) HostSummary {
	secrets, summary := &f.cluster.Secrets, h.summary
	summary.Name, summary.Err = h.String(), secrets.Error(summary.Err)
	if summary.Command != nil {
		masked := *summary.Command
		masked.Stdout, masked.Stderr = secrets.Bytes(masked.Stdout), secrets.Bytes(masked.Stderr)
		summary.Command = &masked
	}
	return summary
}
