package folder

import (
	"strings"
	"testing"
)

func TestWhatABuildGivesIsLimitedAsAWhole(t *testing.T) {
	doc := build(t, repo{"dev/a.yaml": configMap("a")}, Options{})[0]
	for want, total := range map[string]outputSize{"limit of 32 MiB": {bytes: maxTotalBytes}, "limit of 2000000 values": {values: maxValues}} {
		if _, err := total.encode(doc); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestALongErrorIsCut(t *testing.T) {
	_, err := documents(t.Context(), templated(`{{ fail (repeat 100000 "x") }}`).fs(), "dev", Options{})
	if err == nil || len(err.Error()) > 2000 || !strings.Contains(err.Error(), "dev/templates/a.yaml:1") {
		t.Errorf("got %.300v", err)
	}
}
