package main

import "github.com/axle-hub/axle/internal/composition/function"

func writeFunctions(p *page, _ string) error {
	p.heading(1, "Built-in functions")
	p.paragraph("These functions run in the hub, and need no Function or pod. A step of a [pipeline](../compositions.md#pipelines)\n" +
		"selects one by the end of its `functionRef.name` or, if no Function has that name, by the API group of its input.")
	var rows [][]string
	for _, f := range function.Builtins {
		rows = append(rows, []string{code(f.Name), code(f.InputGroup), f.Description})
	}
	p.table(rows, "Name ends in", "Input's API group", "Supports")
	return nil
}
