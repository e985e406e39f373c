package backup

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/depbroker/depbroker/internal/store"
)

var created = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)

func small(t *testing.T) []byte {
	t.Helper()
	var out bytes.Buffer
	err := Write(&out, store.Dump{
		Seed: "east", Revocations: map[string]time.Time{"shop": created},
		Records: func(yield func(store.Record, error) bool) {
			yield(store.Record{
				Key: store.Key{Base: "shop", Instance: "i"}, Value: &store.Instance{App: "rbac", Plan: "api"},
				Bindings: []store.BindingRecord{{ID: "b", Value: &store.Binding{}}},
			}, nil)
		},
	}, created)
	if err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestOnlyTheWholeBackupPasses(t *testing.T) {
	whole := small(t)
	got, err := Verify(bytes.NewReader(whole))
	if diff := cmp.Diff(Summary{created, "east", store.Count{Instances: 1, Bindings: 1}, 1}, got); err != nil || diff != "" {
		t.Fatalf("err = %v; summary (-want +got):\n%s", err, diff)
	}
	refuse := func(data []byte) {
		if _, err := Verify(bytes.NewReader(data)); err == nil {
			t.Errorf("this passed:\n%q", data)
		}
	}
	for i := range whole {
		refuse(whole[:i])
		refuse(slices.Delete(slices.Clone(whole), i, i+1))
		for _, mask := range []byte{1, 2, 4, 8, 16, 32, 64, 128, 255} {
			flipped := slices.Clone(whole)
			flipped[i] ^= mask
			refuse(flipped)
		}
	}
	refuse(slices.Concat(whole, []byte("\n")))
	refuse(slices.Concat(whole, whole))
}

func TestRefusalNamesItsCause(t *testing.T) {
	whole := string(small(t))
	for text, want := range map[string]string{
		"<html>":             "not a depbroker backup",
		whole[:len(whole)/2]: "ends before its checksum",
		strings.Replace(whole, "rbac", "rbad", 1):             "checksum is wrong",
		strings.Replace(whole, `"format":3`, `"format":4`, 1): "format 4, and this build reads up to 3",
	} {
		if _, err := Verify(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("err = %v, want %q", err, want)
		}
	}
}

func TestFailedSaveLeavesTheOldFile(t *testing.T) {
	whole, dir := small(t), t.TempDir()
	path := filepath.Join(dir, "backup")
	save := func(data []byte, failure error) error {
		_, err := Save(path, func(w io.Writer) error {
			_, err := w.Write(data)
			return errors.Join(err, failure)
		})
		return err
	}
	if err := save(whole, nil); err != nil {
		t.Fatal(err)
	}
	if save(whole[:len(whole)-1], nil) == nil || save(whole[:10], io.ErrUnexpectedEOF) == nil {
		t.Error("a part of a backup was saved")
	}
	left, _ := os.ReadDir(dir)
	if got, err := os.ReadFile(path); !bytes.Equal(got, whole) || len(left) != 1 {
		t.Errorf("the folder has %v, and the file %q (%v)", left, got, err)
	}
}
