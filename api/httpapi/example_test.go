package httpapi_test

import (
	"crypto/rand"
	"fmt"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tasklog-dev/tasklog/api/httpapi"
)

// A host program serves the API and the page under a prefix of its own.
func ExampleNewHandler() {
	nc, err := nats.Connect(os.Getenv("NATS_URL"))
	if err != nil {
		log.Fatal(err)
	}
	js, err := jetstream.New(nc)
	if err != nil {
		log.Fatal(err)
	}

	token := rand.Text()
	handler, err := httpapi.NewHandler(js, httpapi.Config{Token: token})
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/tasks/", http.StripPrefix("/tasks", handler))

	fmt.Println("Open", httpapi.LoginURL("http://localhost:8080/tasks", token, httpapi.LoginOptions{}))
	server := &http.Server{Addr: "localhost:8080", Handler: mux, ReadTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}
