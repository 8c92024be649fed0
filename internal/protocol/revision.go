package protocol

import (
	"strconv"

	"github.com/nats-io/nats.go"
)

// A service ignores the members of a request that it does not know, so an old one would answer a new filter
// with everything. Each reply therefore gives the revision of the protocol that its service speaks, and a caller
// refuses one that is too old for its request. The check is on each reply, because old and new services may
// share a log's requests.
const (
	// headerRevision is absent from the replies of the first release, whose revision is 0.
	headerRevision = "Tasklog-Revision"
	// revisionOrigin added the filters by folder and by commit.
	revisionOrigin  = 1
	currentRevision = revisionOrigin
)

// filtered is a request that has a filter.
type filtered interface{ filtersByOrigin() bool }

func (r ListRequest) filtersByOrigin() bool    { return len(r.Folder) > 0 || r.Commit != "" }
func (r RunsRequest) filtersByOrigin() bool    { return len(r.Folder) > 0 || r.Commit != "" }
func (r ChangesRequest) filtersByOrigin() bool { return len(r.Folder) > 0 || r.Commit != "" }
func (r EndingsRequest) filtersByOrigin() bool { return len(r.Folder) > 0 || r.Commit != "" }
func (r StatsRequest) filtersByOrigin() bool   { return len(r.Folder) > 0 || r.Commit != "" }

// checkRevision returns an error if a reply is from a service that ignored part of the request.
func checkRevision[Request any](request Request, reply nats.Header) error {
	revision, _ := strconv.Atoi(reply.Get(headerRevision))
	asked, hasFilter := any(request).(filtered)
	if hasFilter && asked.filtersByOrigin() && revision < revisionOrigin {
		return ErrInvalid.Withf("the log's service is too old to filter by folder or commit; upgrade every `tasklog serve` on it")
	}
	return nil
}
