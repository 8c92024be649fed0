package faults

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

var secrets = []string{"NATS_SERVICE_PASSWORD", "NATS_READER_PASSWORD", "NATS_RECORDER_PASSWORD", "NATS_ROUTE_PASSWORD", "TASKLOG_TOKEN"}

func TestComposeIsClosedToStrangers(t *testing.T) {
	for name, c := range readCompose(t) {
		for _, port := range c.Ports {
			if !strings.HasPrefix(port, "127.0.0.1:") {
				t.Errorf("%s publishes %s", name, port)
			}
		}
		for variable, value := range c.Environment {
			if regexp.MustCompile("PASSWORD|TOKEN").MatchString(variable) && !strings.Contains(value, secret("")) {
				t.Errorf("%s has a built-in %s", name, variable)
			}
		}
	}
}

func TestComposeIsValidOnlyWithEverySecret(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("docker-compose"); err != nil {
		t.Skip(err)
	}
	for _, missing := range append([]string{""}, secrets...) {
		cmd := exec.Command("docker-compose", "--file", "../../../docker-compose.yml", "--env-file", os.DevNull, "config", "--quiet")
		cmd.Env = newUser(t).env
		for _, variable := range secrets {
			if variable != missing {
				cmd.Env = append(cmd.Env, variable+"="+secret(variable))
			}
		}
		if output, err := cmd.CombinedOutput(); (err == nil) != (missing == "") || !strings.Contains(string(output), missing) {
			t.Errorf("without %q: %v: %s", missing, err, output)
		}
	}
}
