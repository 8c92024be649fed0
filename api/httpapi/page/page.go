// Package page is the live page: static files that read the HTTP API, and need no build step.
package page

import (
	"embed"
	"net/http"
	"net/url"
	"path"
)

//go:embed static
var files embed.FS

// policy allows the page its own files and its own API. No string can become markup or code.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Handler serves / and /assets/.
func Handler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
		w.Header().Set("Referrer-Policy", "same-origin")
		http.ServeFileFS(w, r, files, path.Join("static", r.URL.Path))
	})
}

// Link returns the address that logs a browser in with a ticket, and opens a task unless that is empty.
// Both are in the fragment, which browsers send to nobody.
func Link(base, ticket, task string) string {
	fragment := url.Values{"login": {ticket}}
	if task != "" {
		fragment.Set("task", task)
	}
	return base + "/#" + fragment.Encode()
}
