package ingest

import (
	"cmp"
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog/ingest/internal/decode"
	"github.com/tasklog-dev/tasklog/ingest/internal/redact"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// Options describes an input. The zero value is ready to use.
type Options struct {
	// Name says where the input came from. A [Recorder] names files, programs and servers by itself.
	Name string
	// Labels are put on each of its runs.
	Labels map[string]string
	// KeepOpen leaves the input's runs open at its end, for when more is to come.
	KeepOpen bool

	// Redact holds regular expressions for secrets of your own. If one has groups, only they are replaced.
	Redact []string
	// Env is the agent's environment, in the form of [os.Environ]. The values of variables that look
	// secret are redacted, both these and those of this process.
	Env []string
	// NoRedact stores well-known kinds of secret, and those of the environment, as they are.
	NoRedact bool
	// OmitContent leaves prompts and results out.
	OmitContent bool
}

// RedactExcerpt takes out of a part of some text, such as a task's output, the secrets that these options take out
// of frames. The text before and after the part shows the secrets that begin or end outside it. OmitContent has
// no effect. It fails with [ErrInvalid] if a pattern is not valid.
func (o Options) RedactExcerpt(before, excerpt, after string) (string, error) {
	redactor, err := redact.New(o.redaction(nil))
	if err != nil {
		return "", invalidError{err}
	}
	return redactor.Excerpt(before, excerpt, after), nil
}

// redaction returns what to take out of frames. If they come from a command, argv is its command line.
func (o Options) redaction(argv []string) redact.Config {
	return redact.Config{
		KeepSecrets: o.NoRedact,
		// In `env API_KEY=… claude`, an argument is part of the agent's environment.
		Environ:     slices.Concat(os.Environ(), o.Env, redact.Assignments(argv)),
		Patterns:    o.Redact,
		OmitContent: o.OmitContent,
	}
}

// forDecoder returns the options of a decoder for input that comes from no command.
func (o Options) forDecoder() (decode.Options, error) {
	return decoderOptions(o.Name, o.Labels, o.redaction(nil))
}

// decoderOptions returns the options of a decoder. It fails with [ErrInvalid] if a pattern is not valid.
func decoderOptions(name string, labels map[string]string, redaction redact.Config) (decode.Options, error) {
	redactor, err := redact.New(redaction)
	if err != nil {
		return decode.Options{}, invalidError{err}
	}
	return decode.Options{Opened: stored.Opened{Input: name, Labels: redactor.Labels(labels)}, Redact: redactor.Frame}, nil
}

// alwaysLive is the value of [decode.Options.Live] for an input whose frames arrive as they are emitted.
func alwaysLive() bool { return true }

// describeProcess sets up options for the live output of a command, and adds its host, user, folder, git commit
// and branch where those can be found. It keeps only the name of the program, because the arguments may hold
// a prompt.
func describeProcess(ctx context.Context, options *decode.Options, argv []string) {
	options.Live = alwaysLive
	options.Process = rand.Text()
	options.SetLocalOrigin()
	opened := &options.Opened
	opened.Input = filepath.Base(argv[0])
	opened.Heartbeat = true
	opened.Folder = workingFolder()
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	opened.Commit = askGit(ctx, "rev-parse", "--verify", "--quiet", "HEAD")
	opened.Branch = askGit(ctx, "branch", "--show-current")
}

// askGit returns what a git command prints, which is nothing outside a checkout or without git.
func askGit(ctx context.Context, args ...string) string {
	output, _ := exec.CommandContext(ctx, "git", args...).Output()
	return strings.TrimSpace(string(output))
}

// workingFolder returns "" if the folder is unknown. It resolves symbolic links, as agents do, so that a project
// has one path however it was reached.
func workingFolder() string {
	folder, err := os.Getwd()
	if err != nil {
		return ""
	}
	resolved, _ := filepath.EvalSymlinks(folder)
	return cmp.Or(resolved, folder)
}
