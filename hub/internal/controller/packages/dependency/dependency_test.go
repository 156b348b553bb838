package dependency

import (
	"strings"
	"testing"

	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
)

func kindOf(name string) pkgv1.Kind {
	if name == "aws" {
		return pkgv1.KindProvider
	}
	return pkgv1.KindConfiguration
}

// at is a package that wants one version and has another, or none, in place. A need is "name range".
func at(name, wanted, active string, needs ...string) Package {
	p := Package{Kind: kindOf(name), Name: name, Repository: name, Wanted: Version{Tag: wanted}}
	if active != "" {
		p.Active = &Version{Tag: active, Digest: "sha256:aa"}
	}
	for _, need := range needs {
		repository, version, _ := strings.Cut(need, " ")
		p.Needs = append(p.Needs, Need{pkgv1.Dependency{Kind: kindOf(repository), Package: repository, Version: version}, repository})
	}
	return p
}

func movable(p Package) Package {
	p.Movable = true
	return p
}

func nextSteps(g Graph) string {
	plan, err := g.Plan(g[0])
	if err != nil {
		return err.Error()
	}
	var steps []string
	for _, install := range plan.Install {
		tag, err := install.Choose([]string{"latest", "20260101", "v1.10.0", "v1.9.0", "v2.0.0", "v3.0.0-rc.1"})
		if err != nil {
			return err.Error()
		}
		steps = append(steps, install.Package+":"+tag)
	}
	return strings.Join(append(steps, plan.Await...), ", ")
}

func TestTheFirstPackagesNextSteps(t *testing.T) {
	for name, tc := range map[string]struct {
		graph Graph
		want  string
	}{
		"highest release":      {Graph{at("app", "v1", "", "aws >=v1")}, "aws:v2.0.0"},
		"everyone's range":     {Graph{at("app", "v1", "", "aws >=v1"), at("db", "v1", "", "aws <v2")}, "aws:v1.10.0"},
		"configurations first": {Graph{at("app", "v1", "", "aws >=v1", "db ^1")}, "db:v1.10.0"},
		"on its way":           {Graph{at("app", "v1", "", "aws ^2"), at("aws", "v2.0.0", "v1.9.0")}, "Provider aws"},
		"met":                  {Graph{at("app", "v1", "", "aws ^1"), at("aws", "v1.9.0", "v1.9.0")}, ""},
		"by digest":            {Graph{at("app", "v1", "", "aws sha256:bb")}, "aws:sha256:bb"},
		"met by digest":        {Graph{at("app", "v1", "", "aws sha256:aa"), at("aws", "v1.9.0", "v1.9.0")}, ""},
		"upgraded":             {Graph{at("app", "v2", "v1", "aws ^2"), movable(at("aws", "v1.9.0", "v1.9.0"))}, "aws:v2.0.0"},
		"a newcomer's conflict is its own": {
			Graph{at("aws", "v2.0.0", "v2.0.0"), at("app", "v1", "", "aws ^1")}, ""},
		"never downgraded": {
			Graph{at("app", "v1", "", "aws ^1"), movable(at("aws", "v2.0.0", "v2.0.0"))},
			"version conflict: Provider aws is at v2.0.0, but Configuration app needs ^1; v1.10.0 would do, if you set it in its spec.package"},
		"the user's choice stands": {
			Graph{at("app", "v1", "", "aws ^2"), at("aws", "v1.9.0", "v1.9.0")},
			"version conflict: Provider aws is at v1.9.0, but Configuration app needs ^2"},
		"disjoint ranges": {
			Graph{at("app", "v1", "", "aws ^2"), at("db", "v1", "", "aws ^1")},
			"version conflict: no version of aws fits: Configuration app needs ^2 and Configuration db needs ^1"},
		"an upgrade that breaks a dependent": {
			Graph{at("aws", "v2.0.0", "v1.9.0"), at("app", "v1", "v1", "aws ^1")},
			"version conflict: Configuration app needs ^1, which rules out v2.0.0"},
		"cycle": {
			Graph{at("a", "v1", "", "b *"), at("b", "v1", "", "c *"), at("c", "v1", "", "b *", "a *")},
			"dependency cycle: Configuration a -> Configuration b -> Configuration c -> Configuration a"},
	} {
		if got := nextSteps(tc.graph); got != tc.want {
			t.Errorf("%s:\n got %q\nwant %q", name, got, tc.want)
		}
	}
}
