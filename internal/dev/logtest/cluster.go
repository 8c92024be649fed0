package logtest

import (
	"fmt"
	"net/url"
	"slices"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/projector"
)

// NewCluster returns the three servers of one replicated log. Each has a query service, and the first has the projector.
func NewCluster(t testing.TB) []*Log {
	ports := []int{UnusedPort(), UnusedPort(), UnusedPort()}
	var routes []*url.URL
	for _, port := range ports {
		routes = append(routes, &url.URL{Scheme: "nats", Host: fmt.Sprint("127.0.0.1:", port)})
	}
	var nodes []*Log
	for i, port := range ports {
		nodes = append(nodes, newBare(t, func(options *server.Options) {
			options.ServerName = fmt.Sprint("node-", i)
			options.Cluster = server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: port}
			options.Routes = routes
		}))
	}
	Until(t, "the cluster has a leader that knows every server", func() bool {
		return slices.ContainsFunc(nodes, func(node *Log) bool { return len(node.server.JetStreamClusterPeers()) == len(nodes) })
	})

	nodes[0].Project(projector.Config{Replicas: len(nodes)})
	for _, node := range nodes {
		node.Serve()
	}
	Until(t, "the first generation exists", func() bool {
		_, err := protocol.List.CallOnce(t.Context(), nodes[0].JS.Conn(), protocol.ListRequest{})
		return err == nil
	})
	return nodes
}
