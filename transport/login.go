package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/crypto/ssh"

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

const (
	methodKey      = "publickey"
	methodPassword = "password"
	methodKeyboard = "keyboard-interactive"

	// keysBeforePassword keeps a full agent from using up sshd's six tries
	// before a given password has had its turn.
	keysBeforePassword = 4
	usualAuthTries     = 6
)

// credentials are what a login may use.
type credentials struct {
	key              []byte
	keyFile          string
	password         string
	files            []string // from IdentityFile
	defaultFiles     []string
	certificateFiles []string
	agent            string // the socket
	identitiesOnly   bool
	batch            bool
	methods          []string // in order of preference
}

// login is the authentication of one connection. Each credential is tried once.
type login struct {
	credentials
	dialer *Dialer
	who    string
	given  []*identity
	pause  func() (resume func()) // stops the login timeout during a prompt

	offers       []offer
	gathered     bool
	keysTried    int
	passwordSent bool
	tried        []string
	allowed      []string
	notes        []error
	banner       string // what the host said after a credential, as pam_nologin does
}

var errNoCredentialLeft = errors.New("no credential is left to try")

// next picks the next attempt, one key at a time: were they all in one method,
// a key that fails to sign would take the rest with it.
func (l *login) next(ctx context.Context, state *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
	l.allowed = state.AllowedMethods
	methods := slices.Clone(l.methods)
	if i := slices.Index(methods, methodKey); i >= 0 && l.password != "" && l.keysTried >= keysBeforePassword {
		methods = append(slices.Delete(methods, i, i+1), methodKey)
	}
	for _, method := range methods {
		if !slices.Contains(l.allowed, method) || ctx.Err() != nil {
			continue
		}
		var attempt ssh.AuthMethod
		switch {
		case method == methodKey:
			attempt = l.nextKey(ctx)
		case slices.Contains(l.tried, method) || (l.password == "" && !l.canAsk()):
		case l.passwordSent && len(state.PartialSuccessMethods) == 0:
		case method == methodPassword:
			l.tried = append(l.tried, method)
			attempt = ssh.PasswordCallback(func() (string, error) { return l.answerPassword(ctx) })
		default:
			l.tried = append(l.tried, method)
			attempt = ssh.KeyboardInteractive(func(_, _ string, questions []string, echo []bool) ([]string, error) {
				return l.answerAll(ctx, questions, echo)
			})
		}
		if attempt != nil {
			return attempt, nil
		}
	}
	return nil, errNoCredentialLeft
}

func (l *login) nextKey(ctx context.Context) ssh.AuthMethod {
	if !l.gathered {
		l.offers, l.gathered = l.gatherKeys(ctx), true
	}
	for l.keysTried < len(l.offers) {
		o := l.offers[l.keysTried]
		l.keysTried++
		if signer := l.signer(ctx, o); signer != nil {
			l.tried = append(l.tried, o.name())
			return ssh.PublicKeys(signer)
		}
	}
	return nil
}

func (l *login) answerPassword(ctx context.Context) (string, error) {
	l.passwordSent = true
	if l.password != "" {
		return l.password, nil
	}
	return l.ask(ctx, l.passwordQuestion(), true)
}

func (l *login) passwordQuestion() string { return fmt.Sprintf("Password for %s: ", l.who) }

// answerAll answers keyboard-interactive questions. A known password goes to the first hidden question, whatever its
// language. Any other question, such as for a one-time code, goes to the user.
func (l *login) answerAll(ctx context.Context, questions []string, echo []bool) ([]string, error) {
	answers := make([]string, len(questions))
	for i, question := range questions {
		question = strings.Map(func(r rune) rune {
			if unicode.IsControl(r) {
				return ' '
			}
			return r
		}, question)
		var err error
		if !echo[i] && !l.passwordSent && (l.password != "" || strings.EqualFold(strings.TrimSpace(question), "password:")) {
			answers[i], err = l.answerPassword(ctx)
		} else {
			answers[i], err = l.ask(ctx, fmt.Sprintf("(%s) %s", l.who, question), false)
		}
		if err != nil {
			return nil, err
		}
	}
	return answers, nil
}

func (l *login) canAsk() bool { return l.dialer.terminal.prompt != nil && !l.batch }

func (l *login) ask(ctx context.Context, question string, keep bool) (answer string, err error) {
	defer func() { l.note(err) }()
	if !l.canAsk() {
		return "", fmt.Errorf("the host asks %q, and there is no terminal", question)
	}
	defer l.pause()()
	t := l.dialer.terminal
	return withTerminal(ctx, t, func() (string, error) {
		if kept, ok := t.answers[question]; ok {
			return kept, nil
		}
		typed, err := t.prompt(question)
		if keep && err == nil {
			t.answers[question] = typed
		}
		return typed, err
	})
}

// note records an error that is shown only if the whole login fails.
func (l *login) note(err error) {
	if err != nil {
		l.notes = append(l.notes, err)
	}
}

// refused explains a failed login, and forgets a password that was typed for it.
func (l *login) refused(ctx context.Context, cause error) error {
	if t := l.dialer.terminal; l.passwordSent && l.password == "" {
		_, _ = withTerminal(ctx, t, func() (bool, error) { delete(t.answers, l.passwordQuestion()); return true, nil })
	}
	summary := fmt.Errorf("login as %s refused: tried %s; the host accepts %s",
		l.who, cmp.Or(strings.Join(l.tried, ", "), "nothing"), cmp.Or(strings.Join(l.allowed, ", "), "nothing"))
	if !errors.Is(cause, errNoCredentialLeft) {
		l.note(cause)
	}
	if l.banner != "" {
		l.note(fmt.Errorf("the host says %q", l.banner))
	}
	err := errors.Join(append([]error{summary}, l.notes...)...)
	if hint.Has(err) {
		return refusedError{err}
	}
	return refusedError{hint.Add(err, "check the user, and set the key or password that it logs in with")}
}

// onBanner keeps a banner that follows an attempt to log in, as it may say why that failed.
func (l *login) onBanner(message string) error {
	if len(l.tried) > 0 {
		l.banner = strings.TrimSpace(message)
	}
	return nil
}

// safeToRetry reports whether the login can be repeated without piling up failed attempts at the host.
func (l *login) safeToRetry() bool { return !l.passwordSent && len(l.tried) <= 2 }
