package httpapi

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/rs/cors"
)

// nowHeader gives the server's time in milliseconds, where Date has only seconds. Clients use it to show
// the elapsed time of running tasks.
const nowHeader = "Tasklog-Now"

// demoHeader tells the page of [Config.Demo].
const demoHeader = "Tasklog-Demo"

// publicPatterns lists the routes that the guard lets through without a credential. The login route checks
// its own.
var publicPatterns = []string{"GET " + healthPath, pagePattern, assetsPattern, loginPattern}

// guard wraps the routes in three layers. The first checks a request's host and origin. The second handles
// CORS, so that a preflight needs no credential. The third is checkRequest.
func (s *server) guard(routes *http.ServeMux) http.Handler {
	checked := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if problem := s.checkRequest(w, r, routes); problem != nil {
			writeProblem(w, problem)
			return
		}
		routes.ServeHTTP(w, r)
	})
	withCORS := cors.New(cors.Options{
		AllowOriginFunc: func(origin string) bool { return slices.Contains(s.Origins, origin) },
		AllowedHeaders:  []string{"Authorization", "Content-Type", "Last-Event-ID"},
		ExposedHeaders:  []string{nowHeader},
		MaxAge:          600,
	}).Handler(checked)

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set(nowHeader, time.Now().UTC().Format("2006-01-02T15:04:05.000Z"))
		if s.Demo {
			w.Header().Set(demoHeader, "true")
		}
		origin := r.Header.Get("Origin")
		switch {
		case !s.isAllowedHost(r):
			writeProblem(w, newProblem(http.StatusForbidden, "%.100q is not a name of this server; `tasklog serve --allow-host` adds one", r.Host))
		case !s.isAllowedOrigin(origin, r.Host):
			writeProblem(w, newProblem(http.StatusForbidden, "pages from %.100q may not call this server; `tasklog serve --allow-origin` lets them", origin))
		default:
			withCORS.ServeHTTP(w, r)
		}
	})
}

// isAllowedHost reports whether the request's Host is a name of this server. That prevents DNS rebinding,
// in which another site points its own name at this server's address.
func (s *server) isAllowedHost(r *http.Request) bool {
	hostAndPort := strings.ToLower(r.Host)
	name := (&url.URL{Host: hostAndPort}).Hostname()
	ip := net.ParseIP(name)
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)

	isLoopback := name == "localhost" || ip.IsLoopback()
	isOwnAddress := local != nil && local.IP.Equal(ip)
	isConfigured := slices.Contains(s.Hosts, hostAndPort) || slices.Contains(s.Hosts, name)
	return isLoopback || isOwnAddress || isConfigured
}

// isAllowedOrigin accepts a request with no origin, one from this server's own page, and one from a
// configured origin.
func (s *server) isAllowedOrigin(origin, host string) bool {
	if origin == "" {
		return true
	}
	isSameOrigin := origin == "http://"+host || origin == "https://"+host
	return isSameOrigin || slices.Contains(s.Origins, origin)
}

// checkRequest returns the reason why a request must not be routed, or nil. It checks the credential first,
// so that a client without one does not learn which routes exist. It consumes the request's body, unless
// the route takes one.
func (s *server) checkRequest(w http.ResponseWriter, r *http.Request, routes *http.ServeMux) *huma.ErrorModel {
	_, pattern := routes.Handler(r)
	isPublic := slices.Contains(publicPatterns, pattern)
	if !isPublic && !s.isAuthorized(r) {
		return newProblem(http.StatusUnauthorized, "send the token as `Authorization: Bearer TOKEN`; `tasklog env` prints it")
	}
	if pattern == "" {
		return noRouteProblem(w, r, routes)
	}
	if s.hasReadToken(r) {
		if problem := checkReadOnly(r, pattern); problem != nil {
			return problem
		}
	}
	if _, err := url.ParseQuery(r.URL.RawQuery); err != nil {
		return newProblem(http.StatusBadRequest, "the query cannot be read: %v", err)
	}
	if pattern == framesPattern {
		return nil
	}
	_, err := io.Copy(io.Discard, http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, isTooLarge := errors.AsType[*http.MaxBytesError](err); isTooLarge {
		return newProblem(http.StatusRequestEntityTooLarge, "this route takes no body, and this one is over %d bytes", maxBodyBytes)
	}
	if err != nil {
		return newProblem(http.StatusRequestTimeout, "the request did not arrive whole")
	}
	return nil
}

// noRouteProblem returns a 405, and sets the Allow header, if the request's path has a route with another
// method. Otherwise it returns a 404. The mux would answer the same, but in plain text.
func noRouteProblem(w http.ResponseWriter, r *http.Request, routes *http.ServeMux) *huma.ErrorModel {
	probe := r.Clone(r.Context())
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		probe.Method = method
		if _, pattern := routes.Handler(probe); pattern != "" {
			w.Header().Set("Allow", method)
			return newProblem(http.StatusMethodNotAllowed, "this route takes %s", method)
		}
	}
	return newProblem(http.StatusNotFound, "this server has no route %.100q", r.URL.Path)
}

// ParseHost checks a name by which clients reach the server, and returns it in lower case. A name without a
// port stands for every port.
func ParseHost(text string) (string, error) {
	parsed, err := url.Parse("//" + text)
	isOnlyHost := err == nil && text != "" && parsed.Host == text
	if !isOnlyHost || strings.Contains(text, "*") {
		return "", errors.New("give one name, with or without a port, such as tasklog.example.com")
	}
	if parsed.Port() == "" {
		text = parsed.Hostname()
	}
	return strings.ToLower(text), nil
}

// ParseOrigin checks an origin, and returns it as browsers send it: in lower case, and without a default port.
func ParseOrigin(text string) (string, error) {
	text = strings.ToLower(strings.TrimSuffix(text, "/"))
	parsed, err := url.Parse(text)
	isOnlyOrigin := err == nil && parsed.Host != "" && text == parsed.Scheme+"://"+parsed.Host
	if !isOnlyOrigin || strings.Contains(text, "*") {
		return "", errors.New("give one scheme and host, such as https://dash.example.com")
	}
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[parsed.Scheme]
	return strings.TrimSuffix(text, defaultPort), nil
}
