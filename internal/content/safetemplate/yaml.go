package safetemplate

import (
	"fmt"
	"strings"
	"text/template"

	"go.yaml.in/yaml/v3"
)

// yamlFuncs are the functions that Options.YAML adds.
var yamlFuncs = template.FuncMap{"toYaml": toYAML, "fromYaml": fromYAML}

const maxYAMLBytes = 1 << 20

// boundedText stops indentation from multiplying a text of many lines.
type boundedText struct{ strings.Builder }

func (b *boundedText) Write(p []byte) (int, error) {
	if b.Len()+len(p) > maxValueBytes {
		return 0, errTooLarge
	}
	return b.Builder.Write(p)
}

func toYAML(v any) (string, error) {
	var text boundedText
	encoder := yaml.NewEncoder(&text)
	if err := encoder.Encode(v); err != nil {
		return "", err
	}
	err := encoder.Close()
	return text.String(), err
}

// fromYAML reads YAML 1.2, as function-go-templating does, and not the dialect of Kubernetes.
func fromYAML(text string) (v any, err error) {
	if len(text) > maxYAMLBytes {
		return nil, fmt.Errorf("the text is larger than the limit of %d MiB", maxYAMLBytes>>20)
	}
	err = yaml.Unmarshal([]byte(text), &v)
	return v, err
}
