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

// nowHeader gives the server's clock more finely than Date does, for clocks that tick in a client.
const nowHeader = "Tasklog-Now"

// guard lets through the requests that are meant for this server, allowed, and within the limits.
func (s *server) guard(routes *http.ServeMux) http.Handler {
	shared := cors.New(cors.Options{
		AllowOriginFunc: func(origin string) bool { return slices.Contains(s.Origins, origin) },
		AllowedHeaders:  []string{"Authorization", "Content-Type", "Last-Event-ID"},
		ExposedHeaders:  []string{nowHeader},
		MaxAge:          600,
	}).Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if why := s.check(w, r, routes); why != nil {
			refuse(w, why)
		} else {
			routes.ServeHTTP(w, r)
		}
	}))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set(nowHeader, time.Now().UTC().Format("2006-01-02T15:04:05.000Z"))
		switch origin := r.Header.Get("Origin"); {
		case !s.knowsHost(r):
			refuse(w, problem(http.StatusForbidden, "%.100q is not a name of this server; `tasklog serve --allow-host` adds one", r.Host))
		case origin != "" && origin != "http://"+r.Host && origin != "https://"+r.Host && !slices.Contains(s.Origins, origin):
			refuse(w, problem(http.StatusForbidden, "pages from %.100q may not call this server; `tasklog serve --allow-origin` lets them", origin))
		default:
			shared.ServeHTTP(w, r)
		}
	})
}

// knowsHost keeps out a page whose own name has been pointed at this server's address.
func (s *server) knowsHost(r *http.Request) bool {
	host := strings.ToLower(r.Host)
	name := (&url.URL{Host: host}).Hostname()
	ip := net.ParseIP(name)
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return name == "localhost" || ip.IsLoopback() || local != nil && local.IP.Equal(ip) ||
		slices.Contains(s.Hosts, host) || slices.Contains(s.Hosts, name)
}

// check returns why a request is not to be routed, or nil.
func (s *server) check(w http.ResponseWriter, r *http.Request, routes *http.ServeMux) *huma.ErrorModel {
	_, pattern := routes.Handler(r)
	// Every route needs the token unless it is listed here. A login checks its own credentials.
	open := slices.Contains([]string{"GET /healthz", "GET /{$}", "GET /assets/", "POST " + loginPath}, pattern)
	if !open && !s.isToken(bearer(r)) && !s.isPass(bearer(r), pageKey) {
		return problem(http.StatusUnauthorized, "send the token as `Authorization: Bearer TOKEN`; `tasklog env` prints it")
	}
	if pattern == "" {
		return unrouted(w, r, routes)
	}
	if _, err := url.ParseQuery(r.URL.RawQuery); err != nil {
		return problem(http.StatusBadRequest, "the query cannot be read: %v", err)
	}
	_, err := io.Copy(io.Discard, http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return problem(http.StatusRequestEntityTooLarge, "no route takes a body, and this one is over %d bytes", maxBodyBytes)
	} else if err != nil {
		return problem(http.StatusRequestTimeout, "the request did not arrive whole")
	}
	return nil
}

func unrouted(w http.ResponseWriter, r *http.Request, routes *http.ServeMux) *huma.ErrorModel {
	other := r.Clone(r.Context())
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		other.Method = method
		if _, pattern := routes.Handler(other); pattern != "" {
			w.Header().Set("Allow", method)
			return problem(http.StatusMethodNotAllowed, "this route takes %s", method)
		}
	}
	return problem(http.StatusNotFound, "this server has no route %.100q", r.URL.Path)
}

// ParseHost checks a name by which clients reach the server. Without a port, it stands for any.
func ParseHost(text string) (string, error) {
	parsed, err := url.Parse("//" + text)
	if err != nil || text == "" || parsed.Host != text || strings.Contains(text, "*") {
		return "", errors.New("give one name, with or without a port, such as tasklog.example.com")
	}
	if parsed.Port() == "" {
		text = parsed.Hostname()
	}
	return strings.ToLower(text), nil
}

// ParseOrigin checks an origin, and spells it as browsers do.
func ParseOrigin(text string) (string, error) {
	text = strings.ToLower(strings.TrimSuffix(text, "/"))
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" || text != parsed.Scheme+"://"+parsed.Host || strings.Contains(text, "*") {
		return "", errors.New("give one scheme and host, such as https://dash.example.com")
	}
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[parsed.Scheme]
	return strings.TrimSuffix(text, defaultPort), nil
}
