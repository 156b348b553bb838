// Command plot draws where the burst's processor time goes. It turns the output of `make bench`
// on standard input into SVG on standard output.
package main

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A share is one sort of program, and the benchmark's unit for it.
type share struct{ unit, label, colour string }

var shares = []share{
	{"burst-cpu-hub-api-s", "hub's API server", "#4477aa"},
	{"burst-cpu-spoke-apis-s", "spokes' API servers", "#99ccee"},
	{"burst-cpu-hub-s", "axle hub", "#ee7733"},
	{"burst-cpu-agents-s", "agents", "#ccbb44"},
}

// A mode is one sub-benchmark, with each unit's value in each of its runs.
type mode struct {
	name string
	runs map[string][]float64
}

func (m mode) median(unit string) float64 {
	sorted := slices.Sorted(slices.Values(m.runs[unit]))
	if len(sorted) == 0 {
		return 0
	}
	return sorted[len(sorted)/2]
}

func main() {
	modes, err := read(os.Stdin)
	if err != nil || len(modes) == 0 {
		log.Fatalf("found no result of BenchmarkFleet (read error: %v)", err)
	}
	fmt.Print(draw(modes))
}

var result = regexp.MustCompile(`^BenchmarkFleet/([A-Za-z/]+)(?:-\d+)?\s+1\s+(.*)`)

func read(r io.Reader) (modes []mode, err error) {
	lines := bufio.NewScanner(r)
	for lines.Scan() {
		match := result.FindStringSubmatch(lines.Text())
		if match == nil {
			continue
		}
		i := slices.IndexFunc(modes, func(m mode) bool { return m.name == match[1] })
		if i < 0 {
			i, modes = len(modes), append(modes, mode{match[1], map[string][]float64{}})
		}
		for words := strings.Fields(match[2]); len(words) >= 2; words = words[2:] {
			value, err := strconv.ParseFloat(words[0], 64)
			if err != nil {
				return nil, err
			}
			modes[i].runs[words[1]] = append(modes[i].runs[words[1]], value)
		}
	}
	return modes, lines.Err()
}

func draw(modes []mode) string {
	const left, width, top, row = 130.0, 560.0, 64, 34
	var longest float64
	for _, m := range modes {
		var sum float64
		for _, s := range shares {
			sum += m.median(s.unit)
		}
		longest = max(longest, sum)
	}
	var svg strings.Builder
	put := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	put(`<svg xmlns="http://www.w3.org/2000/svg" width="720" height="%d" font-family="sans-serif" font-size="13">`, top+row*len(modes)+8)
	put(`<rect width="100%%" height="100%%" fill="white"/>`)
	put(`<text x="10" y="20" font-weight="bold">Processor seconds in the burst, by program (median of the runs)</text>`)
	for i, s := range shares {
		put(`<rect x="%d" y="34" width="12" height="12" fill="%s"/><text x="%d" y="45">%s</text>`, 10+170*i, s.colour, 28+170*i, s.label)
	}
	for i, m := range modes {
		x, y := left, top+row*i
		put(`<text x="10" y="%d">%s</text>`, y+17, m.name)
		for _, s := range shares {
			seconds := m.median(s.unit)
			w := seconds / longest * width
			put(`<rect x="%.1f" y="%d" width="%.1f" height="24" fill="%s"/>`, x, y, w, s.colour)
			if w > 30 {
				put(`<text x="%.1f" y="%d" text-anchor="middle">%.1f</text>`, x+w/2, y+17, seconds)
			}
			x += w
		}
	}
	put(`</svg>`)
	return svg.String()
}
