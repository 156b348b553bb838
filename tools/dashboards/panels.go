package main

import (
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
	"github.com/grafana/grafana-foundation-sdk/go/units"
)

// A scale colours values: the first colour below the bound, and the second from there.
type scale []dashboard.Threshold

func twoColours(below string, bound float64, above string) scale {
	return scale{{Color: below}, {Value: &bound, Color: above}}
}

var (
	neutral    = scale{{Color: "text"}}
	noneIsOK   = twoColours("green", 1, "red")
	noneOrWarn = twoColours("green", 1, "orange")
	oneIsOK    = twoColours("red", 1, "green")
	// oneIsBest suits what need not be there, such as an agent.
	oneIsBest = twoColours("text", 1, "green")
)

func (s scale) thresholds() *dashboard.ThresholdsConfigBuilder {
	return dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).Steps(s)
}

// valueNames names zero, and every value from one.
func valueNames(zero, more string) []dashboard.ValueMapping {
	return []dashboard.ValueMapping{
		{ValueMap: &dashboard.ValueMap{Type: dashboard.MappingTypeValueToText, Options: map[string]dashboard.ValueMappingResult{"0": {Text: &zero}}}},
		{RangeMap: &dashboard.RangeMap{Type: dashboard.MappingTypeRangeToText, Options: dashboard.DashboardRangeMapOptions{From: new(1.0), Result: dashboard.ValueMappingResult{Text: &more}}}},
	}
}

func query(i int, expr string) *prometheus.DataqueryBuilder {
	return prometheus.NewDataqueryBuilder().Datasource(datasource).RefId(refID(i)).Expr(expr)
}

func refID(i int) string { return fmt.Sprintf("%c", 'A'+i) }

// statPanel shows a value as it is now. Six fill a row.
func statPanel(title, description, expr string, colours scale) *stat.PanelBuilder {
	return tiles(title, description, expr, "", colours).Span(4).ColorMode(common.BigValueColorModeValue).TextMode(common.BigValueTextModeValue)
}

// tiles shows a coloured tile for each series.
func tiles(title, description, expr, legend string, colours scale) *stat.PanelBuilder {
	return stat.NewPanelBuilder().Title(title).Description(description).Datasource(datasource).Span(24).Height(4).
		WithTarget(query(0, expr).LegendFormat(legend).Instant()).
		ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"})).
		Orientation(common.VizOrientationAuto).GraphMode(common.BigValueGraphModeNone).
		ColorMode(common.BigValueColorModeBackground).TextMode(common.BigValueTextModeValueAndName).
		Unit(units.Short).Thresholds(colours.thresholds())
}

// A line is a query of a graph.
type line struct{ legend, expr string }

// graph shows values over time. Two fill a row.
func graph(title, description, unit string, lines ...line) *timeseries.PanelBuilder {
	p := timeseries.NewPanelBuilder().Title(title).Description(description).Datasource(datasource).Span(12).Height(8).
		Unit(unit).Min(0).FillOpacity(10).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom)).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending))
	for i, l := range lines {
		p.WithTarget(query(i, l.expr).LegendFormat(l.legend).Range())
	}
	return p
}

// healthGraph stacks a metric's counts by health.
func healthGraph(title, series string) panel {
	p := graph(title, "By the condition Healthy. Health is unknown while it cannot be observed.", units.Short, line{"{{health}}", "sum by (health) (" + series + ")"}).
		Decimals(0).FillOpacity(40).Stacking(common.NewStackingConfigBuilder().Mode(common.StackingModeNormal))
	for _, pair := range [][2]string{{"healthy", "green"}, {"unhealthy", "red"}, {"unknown", "orange"}} {
		p.OverrideByName(pair[0], []dashboard.DynamicConfigValue{{Id: "color", Value: map[string]string{"mode": "fixed", "fixedColor": pair[1]}}})
	}
	return p
}

// latencyGraph shows quantiles of a histogram. only narrows its rates, and may be empty.
func latencyGraph(title, description, buckets, only string) *timeseries.PanelBuilder {
	quantile := func(q string) string {
		return "histogram_quantile(" + q + ", sum by (le) (rate(" + buckets + "[$__rate_interval])" + only + "))"
	}
	// Nothing may happen for hours, and a lone value is drawn only as a point.
	return graph(title, description, units.Seconds, line{"median", quantile("0.5")}, line{"99th percentile", quantile("0.99")}).
		ShowPoints(common.VisibilityModeAlways)
}

// A column is a query of a table. Its values are counts unless it has a unit or words.
type column struct {
	title, expr string
	colours     scale
	unit        string
	words       []dashboard.ValueMapping
}

// tablePanel shows a row for each set of the labels by, with the highest values of the column named worst on top.
func tablePanel(title, description, by, worst string, columns ...column) *table.PanelBuilder {
	p := table.NewPanelBuilder().Title(title).Description(description).Datasource(datasource).Span(24).Height(8).Filterable(true)
	names := map[string]string{"environment": "Environment", "spoke": "Spoke", "kind": "Kind"}
	for i, c := range columns {
		p.WithTarget(query(i, fmt.Sprintf("sum by (%s) (%s)", by, c.expr)).Format(prometheus.PromQueryFormatTable).Instant())
		names["Value #"+refID(i)] = c.title
		properties := []dashboard.DynamicConfigValue{
			{Id: "thresholds", Value: dashboard.ThresholdsConfig{Mode: dashboard.ThresholdsModeAbsolute, Steps: c.colours}},
			{Id: "custom.cellOptions", Value: map[string]string{"type": "color-text"}},
		}
		if c.unit != "" {
			properties = append(properties, dashboard.DynamicConfigValue{Id: "unit", Value: c.unit})
		}
		if c.words != nil {
			properties = append(properties, dashboard.DynamicConfigValue{Id: "mappings", Value: c.words})
		}
		p.OverrideByName(c.title, properties)
	}
	for _, down := range [][2]string{{"environment", "Environment"}, {"spoke", "Spoke"}} {
		link := map[string]string{"title": "Open the " + down[0] + " dashboard", "url": address(down[0], "var-"+down[0]+"=${__value.raw}")}
		p.OverrideByName(down[1], []dashboard.DynamicConfigValue{{Id: "links", Value: []any{link}}})
	}
	return p.
		WithTransformation(dashboard.DataTransformerConfig{Id: "merge", Options: map[string]any{}}).
		WithTransformation(dashboard.DataTransformerConfig{Id: "organize", Options: map[string]any{"excludeByName": map[string]bool{"Time": true}, "renameByName": names}}).
		WithTransformation(dashboard.DataTransformerConfig{Id: "sortBy", Options: map[string]any{"sort": []any{map[string]any{"field": worst, "desc": true}}}})
}

func count(title, expr string, colours scale) column {
	return column{title: title, expr: expr, colours: colours}
}
