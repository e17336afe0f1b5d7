// Package templates holds every text that reaches a host or a cluster: configs,
// units, manifests and the library of shell functions.
package templates

import (
	"embed"
	"encoding/json"
	"io/fs"
	"strings"
	"sync"
	"text/template"
)

//go:embed cluster configs units scripts operator
var files embed.FS

// Render fills in the named template, such as "units/yurthub.service". Values
// go through the function json in YAML and TOML, and unit in systemd units.
// It panics on a name or data that does not fit: that is a bug, not bad input.
func Render(name string, data any) string {
	var text strings.Builder
	must(parsed().ExecuteTemplate(&text, name, data))
	return text.String()
}

var parsed = sync.OnceValue(parseTemplates) //nolint:gochecknoglobals // parsed once from embedded files, and never changed

func parseTemplates() *template.Template {
	all := template.New("").Funcs(template.FuncMap{"json": quoteJSON, "unit": quoteUnit}).Option("missingkey=error")
	for _, folder := range []string{"cluster", "configs", "units", "operator"} {
		names, err := fs.Glob(files, folder+"/*")
		must(err)
		for _, name := range names {
			template.Must(all.New(name).Parse(read(name)))
		}
	}
	return all
}

func read(name string) string {
	content, err := files.ReadFile(name)
	must(err)
	return string(content)
}

func quoteJSON(value any) (string, error) {
	encoded, err := json.Marshal(value)
	return string(encoded), err
}

// quoteUnit makes one word of an Exec line, safe from systemd's specifiers and variables.
func quoteUnit(word string) string { return `"` + unitEscapes.Replace(word) + `"` }

var unitEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "%", "%%", "$", "$$") //nolint:gochecknoglobals // never changed

func must(err error) {
	if err != nil {
		panic(err)
	}
}
