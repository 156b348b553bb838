package formats

import (
	"fmt"
	"testing"
)

func TestAWidthCountsAfterAMalformedVerbButNotAfterAPercentSign(t *testing.T) {
	for text, want := range map[string]bool{
		"%1 %2000s":     false,
		"%1 %%%2000s":   false,
		"%.1.%2000s":    false,
		"%[a]%%2000s":   false,
		"%[1][%2000s":   false,
		"%s%%2000s":     true,
		"%[1]s%%2000s":  true,
		"%-8s 100%% %s": true,
	} {
		if got := Parse(text).Fits(1000, func(any) int { return 8 }, "a", "b"); got != want {
			t.Errorf("%q fits: got %t, want %t", text, got, want)
		}
	}
}

func FuzzWhatFitsIsSmall(f *testing.F) {
	for _, seed := range []string{"%s-%v", "%[1]s%[1]s", "%99999s", "%.*f", "100%% %5000v", "%[2]*[1]s", "%[2]9000v", "%[x%9999s"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		const limit = 1000
		args := []any{"0123456789", []int{1, 2, 3}, 90000}
		// A verb may print a few bytes for each of its own, such as %!d(MISSING).
		if out := fmt.Sprintf(text, args...); Parse(text).Fits(limit, func(any) int { return 32 }, args...) && len(out) > 4*limit+64*len(text) {
			t.Fatalf("%q fits, and prints %d bytes", text, len(out))
		}
	})
}
