package httpapi

import (
	"testing"

	"github.com/tasklog-dev/tasklog/internal/dev/agenttest"
	"github.com/tasklog-dev/tasklog/internal/dev/logtest"
)

func TestStats(t *testing.T) {
	t.Parallel()
	s := serve(t, logtest.New(t), Config{})
	s.Import(agenttest.Frames("s1", `
		init cwd=/ann/shop
		started b1 is_backgrounded=true description=Test timestamp=2020-03-01T07:00:00Z
		started b2 is_backgrounded=true description=Test timestamp=2020-03-01T09:00:00Z
		notification b2 status=failed`))
	s.Import(agenttest.Frames("s2", `
		init cwd=/ann/shop/docs
		started w1 is_backgrounded=true description=Sweep timestamp=2020-03-01T10:00:00Z
		agent w1 index=1 state=error
		notification w1 status=completed usage.total_tokens=70`))

	for query, want := range map[string]string{
		"":                              `[["shell",2],["workflow",1]]`,
		"by=day":                        `[["2020-03-01",3]]`,
		"by=day&tz=America/Los_Angeles": `[["2020-03-01",2],["2020-02-29",1]]`,
		"until=2020-03-01&tz=America/Los_Angeles": `[["shell",1]]`,
		"by=title&limit=1":                        `[["Test",2]]`,
		"by=title&limit=1&sort=tokens":            `[["Sweep",1]]`,
		"by=folder&status=failed":                 `[["/ann/shop",1]]`,
		"by=folder&folder=/ann/shop/.":            `[["/ann/shop",2]]`,
		"by=title&failed_agents=true":             `[["Sweep",1]]`,
	} {
		s.request("GET /v1/stats?"+query).expect(200, "groups.#.[key,tasks]", want)
	}
	for _, query := range []string{"by=size", "tz=Mars/Olympus", "sort=time", "limit=0", "status=lost"} {
		s.request("GET /v1/stats?" + query).expect(400)
	}
}
