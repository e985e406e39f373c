package main

import (
	"io"
	"net/http"
	"strconv"

	bolt "go.etcd.io/bbolt"
)

// newFloor returns the least that a broker on net/http and bbolt could do: it
// sends a catalog's ready bytes, and stores a body under its path, with all the
// writers that are waiting in one commit. It parses, checks and logs nothing.
func newFloor(db *bolt.DB, catalog []byte) http.Handler {
	type put struct {
		key, value []byte
		done       chan error
	}
	puts := make(chan put, 1024)
	go func() {
		for first := range puts {
			batch := []put{first}
			for len(puts) > 0 {
				batch = append(batch, <-puts)
			}
			err := db.Update(func(tx *bolt.Tx) error {
				bucket, err := tx.CreateBucketIfNotExists([]byte("all"))
				for i := 0; err == nil && i < len(batch); i++ {
					err = bucket.Put(batch[i].key, batch[i].value)
				}
				return err
			})
			for _, p := range batch {
				p.done <- err
			}
		}
	}()

	length := strconv.Itoa(len(catalog))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.Method == http.MethodGet {
			w.Header().Set("Content-Length", length)
			_, _ = w.Write(catalog)
			return
		}
		body, err := io.ReadAll(r.Body)
		if err == nil {
			p := put{[]byte(r.URL.Path), body, make(chan error, 1)}
			puts <- p
			err = <-p.done
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.WriteHeader(http.StatusCreated)
		_, _ = io.WriteString(w, "{}")
	})
}
