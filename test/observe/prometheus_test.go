package observe_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/axle-hub/axle/internal/sandbox"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type prometheus struct {
	promv1.API
	started time.Time
}

// startPrometheus scrapes the hub each second. Its alerts are the shipped ones without their
// waits, which promtool tests.
func startPrometheus(t *testing.T) *prometheus {
	t.Helper()
	shipped, err := os.ReadFile(testenv.Path("dashboards/alerts.yaml"))
	check(t, err)
	rules := strings.ReplaceAll(regexp.MustCompile(`(?m)^ +for: .*\n`).ReplaceAllString(string(shipped), ""), "> 15 * 60", "> 0")
	config := env.WriteFile(t, "prometheus.yaml", fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs: [{job_name: hub, static_configs: [{targets: [%q]}]}]
`, env.WriteFile(t, "alerts.yaml", rules), env.Axle.MetricsAddress))

	address, dir := testenv.Address(t), t.TempDir()
	process, err := sandbox.StartProcess(exec.Command(testenv.Program(t, "prometheus"),
		"--config.file="+config, "--storage.tsdb.path="+dir, "--web.listen-address="+address), env.WriteFile(t, "prometheus.log", ""))
	check(t, err)
	t.Cleanup(process.Kill)
	check(t, process.WaitOK(t.Context(), http.DefaultClient, "http://"+address+"/-/ready"))
	client, err := api.NewClient(api.Config{Address: "http://" + address})
	check(t, err)
	p := &prometheus{promv1.NewAPI(client), time.Now()}
	testenv.Eventually(t, func() error {
		return testenv.Expect(len(p.now(t, "axle_leader == 1")) == 1, "the hub has not been scraped")
	})
	return p
}

func (p *prometheus) now(t *testing.T, query string) model.Vector {
	t.Helper()
	value, _, _, err := p.Query(t.Context(), query, time.Time{})
	if err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	return value.(model.Vector)
}

func (p *prometheus) sinceStart(t *testing.T, query string) model.Matrix {
	t.Helper()
	value, _, _, err := p.QueryRange(t.Context(), query, promv1.Range{Start: p.started, End: time.Now(), Step: 2 * time.Second})
	if err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	return value.(model.Matrix)
}

// A board is a committed dashboard, with its variables set as a viewer would set them.
type board struct {
	Templating struct {
		List []struct {
			Name, Type, Query, AllValue string
		}
	}
	Panels []struct {
		Title, Type string
		Targets     []struct {
			Expr, LegendFormat string
			Instant            bool
		}
	}
}

func boardNames(t *testing.T) []string {
	t.Helper()
	files, err := filepath.Glob(testenv.Path("dashboards/*.json"))
	check(t, err)
	for i, file := range files {
		files[i] = strings.TrimSuffix(filepath.Base(file), ".json")
	}
	return files
}

var chosen = map[string]string{"environment": "prod", "spoke": "prod-eu"}

// open takes "All" where a variable has it, unless narrow is set.
func open(t *testing.T, name string, narrow bool) board {
	t.Helper()
	text, err := os.ReadFile(testenv.Path("dashboards/" + name + ".json"))
	check(t, err)
	var b board
	check(t, json.Unmarshal(text, &b))
	pairs := []string{"$__rate_interval", "20s", "$__range", "1h"}
	for _, v := range b.Templating.List {
		value := v.AllValue
		if narrow || value == "" {
			value = chosen[v.Name]
		}
		pairs = append(pairs, "$"+v.Name, value)
	}
	check(t, json.Unmarshal([]byte(strings.NewReplacer(pairs...).Replace(string(text))), &b))
	return b
}
