package safetemplate

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"
)

func execute(ctx context.Context, text string) (string, error) {
	t, err := Compile("t", text, Options{})
	if err != nil {
		return "", err
	}
	out, err := t.Execute(ctx, sample())
	return string(out), err
}

func sample() map[string]any {
	return map[string]any{"s": "text", "n": int64(3), "null": nil, "l": []any{1, "a"}, "m": map[string]any{"b": 1, "a": 2}}
}

var ordinary = []string{
	`{{ .s }} {{ .absent }} {{ .null }} {{ .m }} {{ .l }} {{ $x := .n }}{{ $x }}`,
	`{{ eq .absent nil }} {{ .n | eq 3 }} {{ ne .s "a" }} {{ eq .null nil }} {{ eq .m nil }} {{ eq .absent "a" }} {{ eq .s "a" "text" }}`,
	`{{ range $i, $v := .l }}{{ if $i }}{{ break }}{{ end }}{{ $v }}{{ else }}none{{ end }}{{ range 3 }}{{ continue }}{{ end }}`,
	`{{ define "a" }}<{{ . }}>{{ end }}{{ template "a" .s }}{{ template "a" }}{{ with .absent }}{{ else with .s }}{{ . }}{{ end }}`,
	`{{ printf "%03d %s" .n .s | upper | nindent 2 }} {{ .absent | default 1 }} {{ (toDate "2006" "2020").Format "06" }} {{ (semver "1.2.3").Minor }}`,
	`{{ $d := dict }}{{ $_ := set $d "a" .m }}{{ merge $d (dict "b" 1) | toJson }} {{ list 1 1 | uniq }} {{ regexReplaceAll "t" .s "<$0>" }}`,
	`{{ $l := list }}{{ range until 2000 }}{{ $l = append $l . }}{{ end }}{{ len $l }} {{ seq 3 }} {{ until -2 }}`,
}

func TestLimitsDoNotChangeWhatATemplatePrints(t *testing.T) {
	for _, text := range ordinary {
		var want strings.Builder
		if err := template.Must(template.New("t").Funcs(standardFuncs()).Parse(text)).Execute(&want, sample()); err != nil {
			t.Fatal(err)
		}
		if got, err := execute(t.Context(), text); err != nil || got != want.String() {
			t.Errorf("%s\ngot  %q (%v)\nwant %q", text, got, err, want.String())
		}
	}
}

func TestRunawayTemplatesAreRefused(t *testing.T) {
	const shared = `{{ $x := list 1 }}{{ range 80 }}{{ $x = list $x $x }}{{ end }}`
	const big = `{{ $s := repeat 1000000 "a" }}`
	for _, text := range []string{
		`{{ range 1000000000000 }}{{ end }}`,
		`{{ range until 9999 }}{{ range until 9999 }}{{ end }}{{ end }}`,
		`{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}`,
		`{{ define "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}`,
		big + `{{ range 99 }}{{ $s }}{{ end }}`,
		big + `{{ $l := list }}{{ range 9999 }}{{ $l = append $l (print $s .) }}{{ end }}`,
		big + `{{ replace "a" $s $s }}`, big + `{{ wrapWith 1 $s $s }}`, big + `{{ join $s (until 99999) }}`,
		big + `{{ regexReplaceAll "" $s $s }}`, big + `{{ regexMatch "(a?){1000}b" $s }}`, big + `{{ split "" $s }}`,
		big + `{{ printf (repeat 9999 "%[1]s") $s }}`,
		`{{ $s := "a" }}{{ range 99 }}{{ $s = cat $s $s }}{{ end }}`,
		`{{ $s := "<" }}{{ range 9999 }}{{ $s = js $s }}{{ end }}`,
		`{{ $l := list 1 }}{{ range 99 }}{{ $l = concat $l $l }}{{ end }}`,
		`{{ $t := toDate "2006-01-02" "2020-11-22" }}{{ $s := "2" }}{{ range 999 }}{{ $s = $t.Format $s }}{{ end }}`,
		shared + `{{ $x }}`, shared + `{{ toJson $x }}`, shared + `{{ eq $x $x }}`, shared + `{{ dict $x 1 }}`,
		`{{ $d := dict }}{{ $_ := set $d "self" (list $d) }}`,
		`{{ until 9999999999 }}`, `{{ seq 9999999999 }}`, `{{ untilStep 0 9223372036854775807 9223372036854775806 }}`,
		`{{ repeat 9999999999 "a" }}`, `{{ indent 9999999999 "a" }}`, `{{ printf "%999999v" (until 9999) }}`,
		`{{ randAlpha 999999999 }}`, `{{ until 99999 | uniq }}`, `{{ genPrivateKey "dsa" }}`,
		strings.Repeat("{{ if 1 }}", 2000) + strings.Repeat("{{ end }}", 2000),
		strings.Repeat("a", maxSourceBytes+1),
	} {
		if _, err := execute(t.Context(), text); err == nil || !strings.Contains(err.Error(), "limit") || len(err.Error()) > 1000 {
			t.Errorf("%.200s: got %.300v", text, err)
		}
	}
}

func TestSlowCallsEndWithTheContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	slow, err := Compile("t", `{{ begun }}{{ range 9999 }}{{ bcrypt "a" }}{{ end }}`, Options{Funcs: template.FuncMap{"begun": func() bool { cancel(); return true }}})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := slow.Execute(ctx, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestGuardsWorkWithoutAMeter(t *testing.T) {
	guarded := template.Must(template.New("t").Funcs(GuardedFuncs()).Parse(`{{ repeat . "a" }}`))
	var out strings.Builder
	if err := guarded.Execute(&out, 2); err != nil || out.String() != "aa" {
		t.Errorf("got %q, %v", out.String(), err)
	}
	if err := guarded.Execute(&out, 1<<30); !errors.Is(err, errTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestTheHostIsOutOfReach(t *testing.T) {
	for _, name := range []string{"env", "expandenv", "getHostByName"} {
		if _, err := Compile("t", `{{ `+name+` "a" }}`, Options{}); err == nil || !strings.Contains(err.Error(), "not defined") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestRunsShareNothing(t *testing.T) {
	// Each run uses more than half of the loop limit.
	compiled, err := Compile("t", `{{ range 600000 }}{{ end }}{{ $d := dict }}{{ merge $d (dict "in" $d) $d | len }} {{ keys .m }} {{ values .m }}`, Options{})
	if err != nil {
		t.Fatal(err)
	}
	var runs sync.WaitGroup
	for range 3 {
		runs.Go(func() {
			for range 2 {
				if out, err := compiled.Execute(t.Context(), sample()); string(out) != "1 [a b] [2 1]" {
					t.Errorf("got %q, %v", out, err)
				}
			}
		})
	}
	runs.Wait()
}

func FuzzTemplate(f *testing.F) {
	for _, text := range ordinary {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		out, err := execute(t.Context(), text)
		if len(out) > maxValueBytes || err != nil && strings.HasPrefix(err.Error(), "the template failed") {
			t.Fatalf("printed %d bytes: %v", len(out), err)
		}
	})
}

func TestALargeOrdinaryTemplateFits(t *testing.T) {
	resource := strings.Repeat(`
  key{{ $i }}: {{ printf "%s-%d" $.s $i | trunc 63 | quote }}
  map{{ $i }}: {{- $.m | toYaml | nindent 4 }}`, 5)
	compiled, err := Compile("t", `{{ $big := repeat 50000 "a line of \"text\"\n" }}{{ $big | quote }} {{ $big | b64enc }} {{ $big | nindent 4 }}
{{ range $i := until 1000 }}{{ regexReplaceAll "[^a-z0-9-]{1,63}" $.s "-" }}`+resource+`{{ end }}`, Options{YAML: true})
	if err == nil {
		_, err = compiled.Execute(t.Context(), sample())
	}
	if err != nil {
		t.Error(err)
	}
}

func TestARunThatTimesOutBehindAnotherLargeOneSaysSo(t *testing.T) {
	const large = `{{ repeat 5000000 "x" | len }}`
	synctest.Test(t, func(t *testing.T) {
		// The fake clock moves on only while runs wait for a channel that was made in here.
		defer func(shared chan struct{}) { largeRun = shared }(largeRun)
		largeRun = make(chan struct{}, 1)

		largeRun <- struct{}{}
		_, err := execute(t.Context(), large)
		synctest.Wait()
		<-largeRun
		if !errors.Is(err, ErrQueued) || !errors.Is(err, ErrTimeLimit) {
			t.Errorf("got %v, want %v", err, ErrQueued)
		}
		if got, err := execute(t.Context(), large); got != "5000000" || err != nil {
			t.Errorf("with no other run: got %q, %v", got, err)
		}
	})
}

func TestRunsThatShareABudgetShareOneTimeLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pause := func() string { time.Sleep(maxDuration * 2 / 5); return "" }
		slow, err := Compile("t", `{{ pause }}`, Options{Funcs: template.FuncMap{"pause": pause}})
		if err != nil {
			t.Fatal(err)
		}
		var budget TimeBudget
		for i, want := range []error{nil, nil, ErrTimeLimit} {
			if _, err := slow.ExecuteWithin(t.Context(), &budget, nil); !errors.Is(err, want) {
				t.Errorf("run %d: got %v, want %v", i, err, want)
			}
		}
		if _, err := slow.Execute(t.Context(), nil); err != nil {
			t.Errorf("with a limit of its own: %v", err)
		}
	})
}

func TestAnExecErrorSummarizesWithoutValues(t *testing.T) {
	for text, want := range map[string]string{
		"\n{{ fail .s }}":           "template: t:2:3: error calling fail",
		`{{ .s.field }}`:            "template: t:1:5: can't evaluate field",
		`{{ range .s }}{{ end }}`:   "template: t:1:9: range can't iterate",
		`{{ template "absent" . }}`: "template: t:1:12",
	} {
		_, err := execute(t.Context(), text)
		if failure, ok := errors.AsType[*ExecError](err); !ok || failure.Summary != want {
			t.Errorf("%s: got %#v, want the summary %q", text, err, want)
		}
	}
}

// The wanted line is what Helm 4.2 prints.
func TestIntegersAreReadAsHelmReadsThem(t *testing.T) {
	const text = `{{ int "1.5" }} {{ int "2.0" }} {{ int "2.00" }} {{ int "2." }} {{ int "-1.50" }} {{ int "1.2.0" }} {{ int 1.5 }} ` +
		`{{ int "010" }} {{ int "" }} {{ int true }} {{ int64 "3.7" }} {{ add 1 "1.5" "2" }} {{ max "9.5" 1 "2.5" }} {{ sub "3.5" "1" }} ` +
		`{{ float64 "1.5" }} {{ addf "1.5" 1 }} {{ int .absent }} {{ add 1 .absent }}`
	const want = "0 2 2 0 0 0 1 8 0 1 0 3 1 -1 1.5 2.5 0 1"
	if got, err := execute(t.Context(), text); got != want {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
	var forHelm strings.Builder
	err := template.Must(template.New("t").Funcs(sprig.TxtFuncMap()).Funcs(GuardedFuncs()).Parse(text)).Execute(&forHelm, sample())
	if forHelm.String() != want {
		t.Errorf("a chart gets %q (%v), want %q", &forHelm, err, want)
	}
}
