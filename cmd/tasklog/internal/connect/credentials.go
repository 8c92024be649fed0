package connect

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"os"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/store/eventlog"
)

// credentialOptions returns the options for authentication, TLS and replies on an external server.
func (s Settings) credentialOptions() ([]nats.Option, error) {
	options, user, err := s.authOptions()
	if err != nil {
		return nil, err
	}
	inbox, err := s.inboxOptions(user)
	if err != nil {
		return nil, err
	}
	options = append(options, s.tlsOptions()...)
	return append(options, inbox...), nil
}

// authOptions returns the options for each kind of credential that the environment has. It also returns the
// user that they identify, which is a name, a public key, or "" if there is only a token.
func (s Settings) authOptions() (options []nats.Option, user string, err error) {
	user = s.userInURL()
	if name := s.variable("TASKLOG_USER"); name != "" {
		user = cmp.Or(user, name)
		options = append(options, nats.UserInfo(name, s.variable("TASKLOG_PASSWORD")))
	}
	if token := s.variable("TASKLOG_NATS_TOKEN"); token != "" {
		options = append(options, nats.Token(token))
	}
	if path := s.variable("TASKLOG_CREDS"); path != "" {
		user, err = readPublicKey(path)
		if err != nil {
			return nil, "", fmt.Errorf("read TASKLOG_CREDS: %w", err)
		}
		options = append(options, nats.UserCredentials(path))
	}
	if path := s.variable("TASKLOG_NKEY"); path != "" {
		user, err = readPublicKey(path)
		if err != nil {
			return nil, "", fmt.Errorf("read TASKLOG_NKEY: %w", err)
		}
		nkey, err := nats.NkeyOptionFromSeed(path)
		if err != nil {
			return nil, "", fmt.Errorf("read TASKLOG_NKEY: %w", err)
		}
		options = append(options, nkey)
	}
	return options, user, nil
}

// userInURL returns the user in the first server's URL, or "". NATS takes a name without a password as a
// token, which is a secret and identifies no user.
func (s Settings) userInURL() string {
	userinfo := s.servers[0].User
	if _, hasPassword := userinfo.Password(); hasPassword {
		return userinfo.Username()
	}
	return ""
}

// readPublicKey returns the public key of the seed in a credentials file or a seed file.
func readPublicKey(path string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	pair, err := nkeys.ParseDecoratedUserNKey(text)
	if err != nil {
		return "", err
	}
	defer pair.Wipe()
	return pair.PublicKey()
}

func (s Settings) tlsOptions() []nats.Option {
	var options []nats.Option
	if authority := s.variable("TASKLOG_CA"); authority != "" {
		options = append(options, withVariableName("TASKLOG_CA", nats.RootCAs(authority)))
	}
	if cert := s.variable("TASKLOG_CERT"); cert != "" {
		key := cmp.Or(s.variable("TASKLOG_KEY"), cert) // one file may hold both
		options = append(options, withVariableName("TASKLOG_CERT and TASKLOG_KEY", nats.ClientCert(cert, key)))
	}
	return options
}

// inboxOptions chooses the subjects on which replies arrive.
//
// Unless TASKLOG_INBOX says otherwise, they start with _INBOX.<user>, so that a server can keep each user to
// its own replies. That is still within the _INBOX.> that most servers allow.
func (s Settings) inboxOptions(user string) ([]nats.Option, error) {
	if prefix := s.variable("TASKLOG_INBOX"); prefix != "" {
		if !protocol.IsSafeInbox(prefix + ".") {
			return nil, fmt.Errorf("TASKLOG_INBOX is %q, and services send no replies to subjects that start with `tasklog.` or `$`", prefix)
		}
		return []nats.Option{withVariableName("TASKLOG_INBOX", nats.CustomInboxPrefix(prefix))}, nil
	}
	if user == "" {
		return nil, nil
	}
	return []nats.Option{nats.CustomInboxPrefix(nats.InboxPrefix + eventlog.Escape(user))}, nil
}

// withVariableName wraps an option so that its error names the environment variable that it came from.
func withVariableName(variable string, option nats.Option) nats.Option {
	return func(options *nats.Options) error {
		if err := option(options); err != nil {
			return fmt.Errorf("read %s: %w", variable, err)
		}
		return nil
	}
}

// credentialsHint returns a suffix for a connection error that names the variables to check, or "".
func credentialsHint(err error) string {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return "; TASKLOG_CA names a private authority's certificate"
	}
	if errors.Is(err, nats.ErrAuthorization) {
		return "; check TASKLOG_USER and TASKLOG_PASSWORD, TASKLOG_NATS_TOKEN, TASKLOG_NKEY or TASKLOG_CREDS"
	}
	return ""
}
