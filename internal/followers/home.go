package followers

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/tasklog-dev/tasklog/internal/source"
)

// AgentHome returns the absolute path of the home that an agent uses in this process's environment. It is
// what a follower reads unless it is given another folder.
func AgentHome(layout *source.Layout) (string, error) {
	if home := os.Getenv(layout.Variable); home != "" {
		return filepath.Abs(home)
	}
	userHome, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("name %s's config folder: %w", layout.Title, err)
	}
	return filepath.Abs(filepath.Join(userHome, layout.DefaultHome))
}
