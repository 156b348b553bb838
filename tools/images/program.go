package main

import (
	"debug/buildinfo"
	"debug/elf"
	"fmt"
	"path/filepath"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// A program is a compiled command. Its image's repository has its name.
type program struct {
	path, name string
	platform   v1.Platform
	// dynamic programs need a C library, which the images lack.
	dynamic bool
}

func inspect(path string) (program, error) {
	p := program{path: path, name: filepath.Base(path)}
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return p, err
	}
	for _, setting := range info.Settings {
		switch setting.Key {
		case "GOOS":
			p.platform.OS = setting.Value
		case "GOARCH":
			p.platform.Architecture = setting.Value
		}
	}
	if p.platform.OS != "linux" {
		return p, fmt.Errorf("%s is built for %s: build it with GOOS=linux", path, p.platform.OS)
	}
	executable, err := elf.Open(path)
	if err != nil {
		return p, err
	}
	defer func() { _ = executable.Close() }()
	p.dynamic = slices.ContainsFunc(executable.Progs, func(s *elf.Prog) bool { return s.Type == elf.PT_INTERP })
	return p, nil
}
