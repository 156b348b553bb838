package store

import (
	"bytes"
	"compress/gzip"
	"io"
	"reflect"
	"testing"

	"github.com/axle-hub/axle/internal/converge"
)

func TestTheStoredFormatDoesNotChange(t *testing.T) {
	doc := document{Spoke: "dev", Cluster: "c1", Pages: [][]string{{"p1", "p2"}}, Entries: []converge.Desired{{
		Name: "a", Revision: "1", Manifest: []byte(`{"k":"<v>"}`), Create: true, Hubs: []string{"h"},
		Retired: []converge.Retired{{Target: converge.Target{APIVersion: "v1", Kind: "Secret", Name: "s"}, Removal: converge.Prune}},
	}}}
	const want = `{"spoke":"dev","cluster":"c1","pages":[["p1","p2"]],"entries":[{"name":"a","revision":"1","manifest":{"k":"<v>"},"create":true,` +
		`"retired":[{"apiVersion":"v1","kind":"Secret","name":"s","removal":"Prune"}],"hubs":["h"]}]}` + "\n"
	data, err := doc.encode()
	if err != nil {
		t.Fatal(err)
	}
	zip, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := io.ReadAll(zip); err != nil || string(got) != want {
		t.Errorf("stored as %s, %v", got, err)
	}
	if got, err := decode(data); err != nil || !reflect.DeepEqual(got, doc) {
		t.Errorf("read back as %+v, %v", got, err)
	}
	if _, err := decode(data[:len(data)-1]); err == nil {
		t.Error("a document without the end of its checksum was read")
	}
}
