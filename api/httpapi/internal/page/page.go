// Package page serves the live page. The page is static files that read the HTTP API and need no build step.
// They hold no data of the log, so they can be served without a credential.
package page

import (
	"embed"
	"net/http"
	"path"
)

//go:embed static
var files embed.FS

// contentSecurityPolicy lets the page load only its own files and call only its own API. It also requires
// trusted types and allows none, so that no string can become markup or code.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Handler serves / and /assets/. The page names everything by relative URLs, so it works under any prefix.
func Handler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
		w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
		w.Header().Set("Referrer-Policy", "same-origin")
		http.ServeFileFS(w, r, files, path.Join("static", r.URL.Path))
	})
}
