package web

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/internal/lifecycle"
)

func TestEveryKindOfRefusalHasAStatus(t *testing.T) {
	for kind := lifecycle.Invalid; kind <= lifecycle.Unavailable; kind++ {
		if status := failureOf(&lifecycle.Error{Kind: kind}).Status; status < http.StatusBadRequest {
			t.Errorf("kind %d has the status %d", kind, status)
		}
	}
}

func TestUnknownErrorIsNotTheStores(t *testing.T) {
	f := failureOf(errors.New("a secret cause"))
	if f.Status != http.StatusInternalServerError || strings.Contains(f.Error(), "store") || strings.Contains(f.Error(), "secret") || f.Reason != "a secret cause" {
		t.Errorf("got %+v", f)
	}
}
