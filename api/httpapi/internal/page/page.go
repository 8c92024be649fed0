// Package page is the live page: static files that read the HTTP API, and need no build step.
package page

import (
	"embed"
	"fmt"
	"net/http"
	"path"

	"github.com/tasklog-dev/tasklog/internal/source/registry"
	"github.com/tasklog-dev/tasklog/internal/store/codec"
)

//go:embed static
var files embed.FS

// policy allows the page its own files and its own API. No string can become markup or code.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// sourcesPath is a module that is not among the files. It lists the sources that this release knows.
const sourcesPath = "/assets/sources.js"

// Handler serves / and /assets/. The page names everything by relative URLs, so it works under any prefix.
func Handler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
		w.Header().Set("Referrer-Policy", "same-origin")
		if r.URL.Path == sourcesPath {
			w.Header().Set("Content-Type", "text/javascript; charset=utf-8")
			fmt.Fprintf(w, "export const sources = %s;\n", codec.MustMarshal(registry.Sources()))
			return
		}
		http.ServeFileFS(w, r, files, path.Join("static", r.URL.Path))
	})
}
