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
