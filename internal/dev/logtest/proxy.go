package logtest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
	"time"
)

// Network is how a [Proxy] treats its connections.
type Network int

// The states of a network.
const (
	// Healthy passes all bytes on.
	Healthy Network = iota
	// Cut closes every connection, and each new one.
	Cut
	// Stalled holds back all bytes.
	Stalled
	// RepliesStalled holds back only the bytes from the server.
	RepliesStalled
)

// Proxy forwards loopback connections to a server, and can cut, stall or slow them. It ends with its test.
type Proxy struct {
	listener net.Listener

	mu sync.Mutex
	// changed is signalled when network is set.
	changed *sync.Cond
	network Network
	// rate is the most bytes a second in each direction of a connection, or 0 for no limit.
	rate int
	// conns holds both sides of each connection, for Cut to close.
	conns map[net.Conn]struct{}
}

// NewProxy returns a healthy proxy for the server at a host and port.
func NewProxy(t testing.TB, server string) *Proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{listener: listener, conns: map[net.Conn]struct{}{}}
	p.changed = sync.NewCond(&p.mu)
	t.Cleanup(func() {
		listener.Close()
		p.Set(Cut)
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client, server)
		}
	}()
	return p
}

// Addr returns the proxy's host and port.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Set changes the network. Bytes that were held back are delivered, unless it is now cut.
func (p *Proxy) Set(network Network) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.network = network
	if network == Cut {
		for conn := range p.conns {
			conn.Close()
		}
		clear(p.conns)
	}
	p.changed.Broadcast()
}

// Throttle makes each connection carry no more than a number of bytes a second, each way.
func (p *Proxy) Throttle(bytesPerSecond int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rate = bytesPerSecond
}

func (p *Proxy) serve(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	p.mu.Lock()
	cut := p.network == Cut
	p.conns[client] = struct{}{}
	p.conns[server] = struct{}{}
	p.mu.Unlock()
	if !cut {
		go p.copy(server, client, Stalled)
		p.copy(client, server, RepliesStalled)
	}
}

// copy forwards one direction of a connection, and closes both sides when either ends. It holds bytes
// back while the network is Stalled, or in the state alsoStalledBy.
func (p *Proxy) copy(to, from net.Conn, alsoStalledBy Network) {
	defer from.Close()
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, readErr := from.Read(buffer)
		p.mu.Lock()
		for p.network == Stalled || p.network == alsoStalledBy {
			p.changed.Wait()
		}
		if readErr != nil {
			delete(p.conns, from)
			delete(p.conns, to)
		}
		rate := p.rate
		p.mu.Unlock()
		if rate > 0 {
			time.Sleep(time.Duration(n) * time.Second / time.Duration(rate))
		}
		_, writeErr := to.Write(buffer[:n])
		if readErr != nil || writeErr != nil {
			return
		}
	}
}

// triedPorts holds the ports that UnusedPort has considered, so that it never returns one twice.
var triedPorts sync.Map

// UnusedPort picks a port below those that the system hands out, so that no connection takes it while
// its server is down.
func UnusedPort() int {
	for {
		port := 12000 + rand.IntN(20000)
		_, tried := triedPorts.LoadOrStore(port, true)
		if tried {
			continue
		}
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		if err != nil {
			continue
		}
		if err := listener.Close(); err == nil {
			return port
		}
	}
}
