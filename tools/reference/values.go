package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
)

func writeValues(p *page, root string) error {
	p.heading(1, "Chart values")
	p.paragraph("Each chart's schema refuses a value that is not listed here. [Install](../install.md) shows their use.")
	for _, chart := range []string{"axle-hub", "axle-agent"} {
		text, err := os.ReadFile(filepath.Join(root, "charts", chart, "values.yaml"))
		if err != nil {
			return err
		}
		rows, err := valueRows(text)
		if err != nil {
			return fmt.Errorf("chart %s: %w", chart, err)
		}
		p.heading(2, chart)
		p.table(rows, "Value", "Default", "Meaning")
	}
	return nil
}

func valueRows(text []byte) ([][]string, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil || len(document.Content) == 0 {
		return nil, err
	}
	return valuesBelow("", document.Content[0])
}

// valuesBelow takes a key with a comment for a value, and one without for a group of values.
func valuesBelow(prefix string, group *yaml.Node) (rows [][]string, err error) {
	for i := 0; i < len(group.Content); i += 2 {
		key, node := group.Content[i], group.Content[i+1]
		path := prefix + key.Value
		if key.HeadComment == "" {
			if node.Kind != yaml.MappingNode || len(node.Content) == 0 {
				return nil, fmt.Errorf("%s has no comment above it", path)
			}
			more, err := valuesBelow(path+".", node)
			if err != nil {
				return nil, err
			}
			rows = append(rows, more...)
			continue
		}
		var value any
		if err := node.Decode(&value); err != nil {
			return nil, err
		}
		rows = append(rows, []string{code(path), code(literal(value)), strings.ReplaceAll("\n"+key.HeadComment, "\n#", " ")})
	}
	return rows, nil
}
