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

// credentials returns the options with which to reach an external server.
//
// Replies come to _INBOX.<user>, where the user is a name or a public key, so that a server can keep
// each user to its own. That is still within the _INBOX.> that most servers allow.
func (s Settings) credentials() (options []nats.Option, err error) {
	var user string
	if _, named := s.servers[0].User.Password(); named { // a name alone is a token
		user = s.servers[0].User.Username()
	}
	if name := os.Getenv("TASKLOG_USER"); name != "" {
		user = cmp.Or(user, name)
		options = append(options, nats.UserInfo(name, os.Getenv("TASKLOG_PASSWORD")))
	}
	if token := os.Getenv("TASKLOG_NATS_TOKEN"); token != "" {
		options = append(options, nats.Token(token))
	}
	if path := os.Getenv("TASKLOG_CREDS"); path != "" {
		if user, err = publicKey(path); err != nil {
			return nil, fmt.Errorf("read TASKLOG_CREDS: %w", err)
		}
		options = append(options, nats.UserCredentials(path))
	}
	if path := os.Getenv("TASKLOG_NKEY"); path != "" {
		var option nats.Option
		if user, err = publicKey(path); err == nil {
			option, err = nats.NkeyOptionFromSeed(path)
		}
		if err != nil {
			return nil, fmt.Errorf("read TASKLOG_NKEY: %w", err)
		}
		options = append(options, option)
	}
	if path := os.Getenv("TASKLOG_CA"); path != "" {
		options = append(options, blame("TASKLOG_CA", nats.RootCAs(path)))
	}
	if path := os.Getenv("TASKLOG_CERT"); path != "" {
		options = append(options, blame("TASKLOG_CERT and TASKLOG_KEY", nats.ClientCert(path, cmp.Or(os.Getenv("TASKLOG_KEY"), path))))
	}
	if prefix := os.Getenv("TASKLOG_INBOX"); prefix != "" {
		if !protocol.IsSafeInbox(prefix + ".") {
			return nil, fmt.Errorf("TASKLOG_INBOX is %q, and services send no replies to subjects that start with `tasklog.` or `$`", prefix)
		}
		options = append(options, blame("TASKLOG_INBOX", nats.CustomInboxPrefix(prefix)))
	} else if user != "" {
		options = append(options, nats.CustomInboxPrefix(nats.InboxPrefix+eventlog.Escape(user)))
	}
	return options, nil
}

// publicKey returns that of the seed in a credentials file or a seed file.
func publicKey(path string) (string, error) {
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

// blame makes an option's failure name the variable behind it.
func blame(variable string, option nats.Option) nats.Option {
	return func(o *nats.Options) error {
		if err := option(o); err != nil {
			return fmt.Errorf("read %s: %w", variable, err)
		}
		return nil
	}
}

// advice returns what to add to a failure to connect.
func (s Settings) advice(err error) string {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case s.Private():
	case untrusted:
		return "; TASKLOG_CA names a private authority's certificate"
	case errors.Is(err, nats.ErrAuthorization):
		return "; check TASKLOG_USER and TASKLOG_PASSWORD, TASKLOG_NATS_TOKEN, TASKLOG_NKEY or TASKLOG_CREDS"
	}
	return ""
}
