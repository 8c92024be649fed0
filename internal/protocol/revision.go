package protocol

import (
	"strconv"

	"github.com/nats-io/nats.go"

	"github.com/tasklog-dev/tasklog"
)

// A service ignores the members of a request that it does not know, so an old one would answer a new filter
// with everything. Each reply therefore gives the revision of the protocol that its service speaks, and a caller
// refuses one that is too old for its request. The check is on each reply, because old and new services may
// share a log's requests.
const (
	// headerRevision is absent from the replies of the first release, whose revision is 0.
	headerRevision = "Tasklog-Revision"
	// revisionFilters added the filters by folder, commit, branch, user, title and failed agents.
	revisionFilters = 1
	currentRevision = revisionFilters
)

// filtered is a request that has a filter. usesNewFilter reports whether it needs revisionFilters.
type filtered interface{ usesNewFilter() bool }

func (r RunsRequest) usesNewFilter() bool {
	return len(r.Folder) > 0 || r.Commit != "" || r.Branch != "" || r.User != ""
}

func (r ListRequest) usesNewFilter() bool    { return isNewFilter(&r.Filter) }
func (r ChangesRequest) usesNewFilter() bool { return isNewFilter(&r.Filter) }
func (r EndingsRequest) usesNewFilter() bool { return isNewFilter(&r.Filter) }
func (r StatsRequest) usesNewFilter() bool   { return isNewFilter(&r.Filter) }

func isNewFilter(f *tasklog.Filter) bool {
	return len(f.Folder) > 0 || f.Commit != "" || f.Branch != "" || f.User != "" || f.Title != "" || f.FailedAgents
}

// checkRevision returns an error if a reply is from a service that ignored part of the request.
func checkRevision[Request any](request Request, reply nats.Header) error {
	revision, _ := strconv.Atoi(reply.Get(headerRevision))
	asked, hasFilter := any(request).(filtered)
	if hasFilter && asked.usesNewFilter() && revision < revisionFilters {
		return ErrInvalid.Withf("the log's service is too old to filter by folder, commit, branch, user, title or failed agents; upgrade every `tasklog serve` on it")
	}
	return nil
}
