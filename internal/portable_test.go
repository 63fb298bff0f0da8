package internal_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/viewd-db/viewd/internal/thorough"
)

// Checking the types takes seconds, where compiling all the libraries for each system takes minutes.
func TestTheCodeFitsOtherSystems(t *testing.T) {
	thorough.Only(t)
	root, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	readGraph(t) // so that the test cache knows the files
	for _, target := range []string{"windows/amd64", "darwin/arm64"} {
		system, processor, _ := strings.Cut(target, "/")
		all, err := packages.Load(&packages.Config{
			Context: t.Context(), Dir: root, Mode: packages.NeedName | packages.NeedImports | packages.NeedDeps | packages.NeedTypes | packages.NeedSyntax,
			Env: append(os.Environ(), "GOOS="+system, "GOARCH="+processor, "CGO_ENABLED=0"),
			ParseFile: func(files *token.FileSet, name string, source []byte) (*ast.File, error) {
				file, err := parser.ParseFile(files, name, source, parser.SkipObjectResolution)
				if err == nil && !strings.HasPrefix(name, root+string(filepath.Separator)) {
					dropBodies(file)
				}
				return file, err
			},
		}, "./...")
		if err != nil || len(all) == 0 {
			t.Fatalf("%s: %d packages, %v", target, len(all), err)
		}
		for _, p := range all {
			for _, problem := range p.Errors {
				t.Errorf("%s: %v", target, problem)
			}
		}
	}
}

func dropBodies(file *ast.File) {
	for _, declared := range file.Decls {
		if f, ok := declared.(*ast.FuncDecl); ok {
			f.Body = nil
		}
	}
}
