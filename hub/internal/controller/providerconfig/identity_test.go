package providerconfig

import "testing"

func TestWhichClusterGetsDeliveries(t *testing.T) {
	for name, tc := range map[string]struct {
		recorded, named, found string
		want                   verdict
	}{
		"the first one":                      {found: "a", want: recordFirst},
		"the recorded one":                   {recorded: "a", found: "a", want: deliver},
		"another one":                        {recorded: "a", found: "b", want: refuse},
		"another one that is named":          {recorded: "a", named: "b", found: "b", want: recordFirst},
		"another one than is named":          {recorded: "a", named: "b", found: "c", want: refuse},
		"the recorded one, ahead of a move":  {recorded: "a", named: "b", found: "a", want: deliver},
		"a first one other than is named":    {named: "a", found: "b", want: refuse},
		"one that cannot be identified":      {want: deliver},
		"one that can no more be identified": {recorded: "a", want: deliver},
	} {
		if got := (expectation{recorded: tc.recorded, named: tc.named}).judge(tc.found); got != tc.want {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
}
