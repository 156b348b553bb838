package providerconfig

import "testing"

func TestWhichClusterGetsDeliveries(t *testing.T) {
	for name, tc := range map[string]struct {
		recorded, accepted, found string
		want                      decision
	}{
		"the first one":                      {found: "a", want: recordFirst},
		"the recorded one":                   {recorded: "a", found: "a", want: deliver},
		"another one":                        {recorded: "a", found: "b", want: refuse},
		"another one that is accepted":       {recorded: "a", accepted: "b", found: "b", want: recordFirst},
		"another one than is accepted":       {recorded: "a", accepted: "b", found: "c", want: refuse},
		"the recorded one, ahead of a move":  {recorded: "a", accepted: "b", found: "a", want: deliver},
		"a first one other than is accepted": {accepted: "a", found: "b", want: refuse},
		"one that cannot be identified":      {want: deliver},
		"one that can no more be identified": {recorded: "a", want: deliver},
	} {
		if got := (expectedCluster{recorded: tc.recorded, accepted: tc.accepted}).decide(tc.found); got != tc.want {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
}
