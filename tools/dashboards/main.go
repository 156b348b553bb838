// Command dashboards writes the dashboards into the current folder, and copies them and the alerts into a
// chart's folder, since Helm reads no file outside a chart.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: generate CHART_FILES_FOLDER")
	}
	if err := generate(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func generate(chart string) error {
	copies := filepath.Join(chart, "dashboards")
	if err := errors.Join(os.RemoveAll(copies), os.MkdirAll(copies, 0o750)); err != nil {
		return err
	}
	for _, b := range []board{overview(), environment(), spoke(), drift(), rollouts(), hub()} {
		built, err := b.build()
		if err != nil {
			return fmt.Errorf("build %s: %w", b.name, err)
		}
		text, err := json.MarshalIndent(built, "", "  ")
		if err != nil {
			return fmt.Errorf("encode %s: %w", b.name, err)
		}
		file, text := b.name+".json", append(text, '\n')
		if err := errors.Join(write(file, text), write(filepath.Join(copies, file), text)); err != nil {
			return err
		}
	}
	alerts, err := os.ReadFile("alerts.yaml")
	if err != nil {
		return err
	}
	return write(filepath.Join(chart, "alerts.yaml"), alerts)
}

func write(path string, content []byte) error {
	return os.WriteFile(path, content, 0o644)
}

var datasource = common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}

type (
	panel    = cog.Builder[dashboard.Panel]
	variable = cog.Builder[dashboard.VariableModel]
)

// A board is one dashboard. Its panels fill rows of 24 columns, in order.
type board struct {
	name, title, description string
	variables                []variable
	panels                   []panel
}

func (b board) build() (dashboard.Dashboard, error) { //nolint:staticcheck // Grafana before 12 cannot load the newer form
	tags := []string{"axle"}
	builder := dashboard.NewDashboardBuilder("Axle / " + b.title) //nolint:staticcheck // older Grafanas do not read its successor's format
	builder.Uid("axle-"+b.name).Description(b.description).Tags(tags).
		Time("now-1h", "now").Refresh("30s").Tooltip(dashboard.DashboardCursorSyncCrosshair).
		Link(dashboard.NewDashboardLinkBuilder("Axle").Type(dashboard.DashboardLinkTypeDashboards).Tags(tags).KeepTime(true).IncludeVars(true)).
		WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus"))
	for _, v := range b.variables {
		builder.WithVariable(v)
	}
	for _, p := range b.panels {
		builder.WithPanel(p)
	}
	built, err := builder.Build()
	for i, p := range built.Panels {
		p.Panel.Id = new(uint32(i + 1))
	}
	return built, err
}

// The selectors of the variables: one value, or several.
const (
	inEnvironment  = `environment="$environment"`
	inEnvironments = `environment=~"$environment"`
	onSpoke        = `spoke="$spoke"`
	onSpokes       = `spoke=~"$spoke"`
)

func oneEnvironment() *dashboard.QueryVariableBuilder {
	return labelVariable("environment", "Environment", "axle_environment_ready")
}

func oneSpoke() *dashboard.QueryVariableBuilder {
	return labelVariable("spoke", "Spoke", "axle_spoke_info{"+inEnvironments+"}")
}

func labelVariable(name, label, series string) *dashboard.QueryVariableBuilder {
	values := "label_values(" + series + ", " + name + ")"
	return dashboard.NewQueryVariableBuilder(name).Label(label).Datasource(datasource).
		Query(dashboard.StringOrMap{String: &values}).Definition(values).
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).Sort(dashboard.VariableSortAlphabeticalAsc)
}

// multiValue lets a variable take many values. "All" also takes what has no such label.
func multiValue(v *dashboard.QueryVariableBuilder) variable {
	return v.Multi(true).IncludeAll(true).AllValue(".*").Current(dashboard.VariableOption{
		Text: dashboard.StringOrArrayOfString{String: new("All")}, Value: dashboard.StringOrArrayOfString{String: new("$__all")},
	})
}

// linkTo opens another board. Variables are appended to its address.
func linkTo(name, variables string) []cog.Builder[dashboard.DashboardLink] {
	return []cog.Builder[dashboard.DashboardLink]{
		dashboard.NewDashboardLinkBuilder("Open the " + name + " dashboard").Type(dashboard.DashboardLinkTypeLink).Url(address(name, variables)),
	}
}

func address(name, variables string) string {
	return "/d/axle-" + name + "?${__url_time_range}&${datasource:queryparam}&" + variables
}
