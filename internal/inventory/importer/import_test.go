package importer_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"gopkg.in/yaml.v3"
	"pgregory.net/rapid"

	"github.com/yurtfleet/yurtfleet/internal/inventory/importer"
	"github.com/yurtfleet/yurtfleet/inventory"
)

// imported is the hosts as the inventory's reader finds them in the import, one to a line.
func imported(t require.TestingT, source importer.Source, content string) (hosts string) {
	text, _, err := importer.Import(strings.NewReader(content), source)
	require.NoError(t, err)
	inv, err := inventory.Parse(strings.NewReader(text), "imported", ".")
	require.NoError(t, err, text)
	for _, h := range inv.Hosts {
		hosts += strings.Join(strings.Fields(fmt.Sprintf("%s %s %s@%s:%d %s %s %v %v", h.Role, h.Name, h.SSH.User, h.Address, h.SSH.Port, h.SSH.Jump, h.Pool, h.Groups, h.Labels)), " ") + "\n"
	}
	return strings.NewReplacer(" map[]", "", " []", "").Replace(hosts)
}

func sample(t testing.TB, name string) string {
	content, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	return string(content)
}

func TestEachFormatHoweverItWasSaved(t *testing.T) {
	const fromAnsible = `master m1 ubuntu@10.0.0.10:0
cloud gw ubuntu@10.0.0.20:2222 cloud
edge till-1 pi@192.168.1.21:0 admin@gw.example.com edge [berlin]
edge pi@cam08.example.com:0 admin@gw.example.com edge [berlin]
edge pi@cam09.example.com:0 admin@gw.example.com edge [berlin]
edge pi@cam10.example.com:0 admin@gw.example.com edge [berlin]
`
	for name, want := range map[string]string{
		"hosts.ini": fromAnsible, "hosts.yaml": fromAnsible,
		"shops.csv": `master m1 ubuntu@10.0.0.10:22
edge till-1 pi@192.168.1.21:2222 gw.example.com berlin map[region:de screen:touch]
edge till-2 pi@192.168.1.22:2222 gw.example.com berlin map[region:de]
`,
		"outputs.json": `master @203.0.113.10:0
cloud gw @203.0.113.20:0 cloud
edge till-1 pi@203.0.113.31:2222 berlin map[screen:touch]
`,
	} {
		clean := sample(t, name)
		utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
		require.NoError(t, err)
		for how, content := range map[string]string{
			"clean": clean, "bom": "\ufeff" + clean, "utf-16": utf16,
			"crlf": strings.ReplaceAll(clean, "\n", "\r\n"), "cr": strings.ReplaceAll(clean, "\n", "\r"),
			"blank lines": "\n" + strings.ReplaceAll(clean, "\n", "\n\n"), "trailing spaces": strings.ReplaceAll(clean, "\n", " \u00a0\n"),
			"no last line break": strings.TrimSpace(clean),
		} {
			for _, called := range []string{name, "stdin"} {
				t.Run(name+"/"+how+"/"+called, func(t *testing.T) {
					got := imported(t, importer.Source{Name: called}, content)
					assert.Equal(t, want, got)
				})
			}
		}
	}
}

func TestSpreadsheets(t *testing.T) {
	for how, content := range map[string]string{
		"semicolons":      "Name;IP Address;Role;Port\ntill;10.0.0.1;Edge;2222\n",
		"tabs":            "name\taddress\trole\tport\ntill\t10.0.0.1\tedge\t2222\n",
		"a separator":     "sep=;\nname;address;role;port\ntill;10.0.0.1;edge;2222\n",
		"a title":         "Our hosts,,,\n,,,\nname,address,role,port\ntill,10.0.0.1,edge,2222\n,,,\n",
		"quotes":          `"name", "address", "role", "port"` + "\n" + `"till", "10.0.0.1", "edge", "2,222"`,
		"another order":   ",port,role,ip,hostname,\n,2222.0,edges,10.0.0.1,till,\n",
		"a header again":  "name,address,role,port\nname,address,role,port\ntill,10.0.0.1,edge,2222\n",
		"a note of lines": "name,address,role,port,note\ntill,10.0.0.1,edge,2222,\"by the\ndoor\"\n",
	} {
		got := imported(t, importer.Source{Name: "hosts.csv"}, content)
		assert.Equal(t, "edge till @10.0.0.1:2222 edge\n", got, how)
	}
}

func TestTerraformsValuesAsJSONWritesThem(t *testing.T) {
	got := imported(t, importer.Source{Name: "stdin"},
		`{"edge": {"value": [{"ip": " 10.0.0.1 ", "note": "\ud83d\ude00 a\/b", "labels": {"id": 12345678}}]}, "masters": {"value": 3}}`)
	assert.Equal(t, "edge @10.0.0.1:0 edge map[id:12345678]\n", got)
}

func TestRolesThatNoNameTells(t *testing.T) {
	const kubespray = "[kube_control_plane]\nm\n[kube_node]\nm\na\n[other]\nb\n"
	got := imported(t, importer.Source{Name: "hosts", Roles: map[string]inventory.Role{"kube_node": inventory.Cloud}, DefaultRole: inventory.Edge}, kubespray)
	assert.Equal(t, "master @m:0 [kube_node]\ncloud @a:0 cloud [kube_node]\nedge @b:0 edge [other]\n", got)
}

func TestWhatIsLeftOutIsNamedAndNoPasswordIsCopied(t *testing.T) {
	for content, named := range map[string]string{
		"[edge]\na ansible_password=hunter2\n":                            "ansible_password",
		"address,role,password\na,edge,hunter2\n":                         "password",
		`{"edge": {"value": ["a"]}, "db_password": {"value": "hunter2"}}`: "db_password",
	} {
		text, notes, err := importer.Import(strings.NewReader(content), importer.Source{Name: "stdin"})
		require.NoError(t, err)
		assert.Contains(t, strings.Join(notes, ""), named)
		assert.NotContains(t, text+strings.Join(notes, ""), "hunter2")
	}
}

func TestNothingIsDroppedOrGuessedInSilence(t *testing.T) {
	for _, c := range []struct{ content, has, note string }{
		{"address,role\na,\"control-plane,master\"\n", "master:\n    - a\n", ""},
		{"address,role\na,mastr\n", "edge:\n    - a\n", `"mastr" were given the default role`},
		{"ip,public ip,role\na,b,master\nc,d,edge\n", "{address: a, publicAddress: b}", "public IPs of workers"},
		{"name,ip\n#2,10.0.0.2\na,10.0.0.1\n", "10.0.0.1", "line 2 was left out"},
		{"[bastion]\ngw\n[edge]\na\n", "edge:\n    - a\n", `the bastion "gw" was left out`},
		{"[edge]\nw ansible_connection=winrm\na ansible_connection=ssh\n", "edge:\n    - a\n", `"w" was left out`},
		{"[edge]\na\n[all:vars]\n" + `ansible_ssh_args="-o ProxyCommand=\"ssh -W %h:%p -q u@gw\""`, "jump: u@gw", ""},
		{`{"edge": {"value": [{"ip": "10.0.0.1", "login": "pi"}]}}`, "10.0.0.1", `attributes were left out: "login"`},
		{`{"cloud": {"value": "aws"}}`, "aws", "was taken for a host's name"},
	} {
		text, notes, err := importer.Import(strings.NewReader(c.content), importer.Source{Name: "stdin", DefaultRole: inventory.Edge})
		require.NoError(t, err, c.content)
		assert.Contains(t, text, c.has)
		assert.Contains(t, strings.Join(notes, "\n"), c.note)
		assert.Equal(t, c.note == "", notes == nil, notes)
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct{ name, content, cause string }{
		{"h.ini", "", "lists no hosts"},
		{"h.ini", "[workers]\na\n", `h.ini:2: "a" is in "workers", which is none of master, cloud and edge`},
		{"h.ini", "[edge]\na\n[cloud]\na\n", "a host has one role"},
		{"h.ini", "[edge]\na ansible_host = b\n", "h.ini:2: expected only name=value"},
		{"h.ini", "[edge]\na ansible_host='{{ x }}'\n", "is a template"},
		{"h.ini", "[edge]\na ansible_port=ssh\n", "is not a port"},
		{"h.ini", "[edge]\na[9:1]\n", "backwards"},
		{"h.ini", "[edge]\na[1:999][1:999]\n", "limit of 20000"},
		{"h.ini", "[edge]\na\n[edge:children]\nx\n[x:children]\nedge\n", "among its own children"},
		{"h.ini", "[edge]\na ansible_ssh_common_args='-o ProxyCommand=\"nc %h %p\"'\n", "ProxyCommand"},
		{"h.yaml", "edge:\n  hosts:\n    - a\n", "h.yaml:3: expected a mapping"},
		{"h.yaml", "edge: &e\n  children: {x: *e}\n", "h.yaml:"},
		{"h.yaml", "edge:\n\thosts:\n", "hint: indent with spaces"},
		{"stdin", "```yaml\nedge:\n  hosts:\n    a:\n```\n", "hint: remove the ``` lines"},
		{"h.csv", "\n```\naddress,role\na,edge\n```\n", "hint: remove the ``` lines"},
		{"stdin", "// outputs\n" + `{"edge": {"value": ["a"]}}`, "hint: give it all that terraform output -json prints"},
		{"h.csv", "a,10.0.0.1,edge\n", "no row is a header"},
		{"h.csv", "ip,address,role\na,b,edge\n", "mean the same"},
		{"h.csv", "name,address,role\ntill,,edge\n", `h.csv:2: "till" has no address`},
		{"h.csv", "address,role\na,edge,x\n", "more cells than the header"},
		{"h.csv", "address\na\n", "--default-role"},
		{"h.xlsx", "PK\x03\x04\x00", "a workbook as CSV"},
		{"h.ini", "[edge]\na\n[egde:vars]\nansible_user=pi\n", `h.ini:3: there is no group "egde"`},
		{"h.ini", "[berlin]\na\n[edge:children]\nberlni\n", `h.ini:4: there is no group "berlni"`},
		{"h.csv", "address,role,note\na,edge,\"15 inch\nb,edge,\nc,edge,15\"\n", "h.csv:2: a quote opens a cell"},
		{"o.json", `{"master": {"value": {"public_ips": ["a"], "private_ips": ["b"]}}}`, "may list the same hosts"},
		{"o.json", `{"edge": {"value": ["a", null]}}`, "is null"},
		{"o.json", `{"edge_public_ips": {"value": ["a"]}, "edge_private_ips": {"value": ["b"]}}`, "may list the same hosts"},
	} {
		_, _, err := importer.Import(strings.NewReader(c.content), importer.Source{Name: c.name})
		assert.ErrorContains(t, err, c.cause, c.content)
	}
}

func TestACellStaysOneValue(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == seed.DefValue {
		require.NoError(t, seed.Value.Set("1"))
	}
	rapid.Check(t, func(t *rapid.T) {
		cell := rapid.StringMatching(`[a-z][a-z:#{}\[\]&*!|>'"%@, \n-]{0,12}[a-z]`).Draw(t, "cell")
		text, _, err := importer.Import(strings.NewReader(`address,role,key`+"\n"+`a,edge,"/`+strings.ReplaceAll(cell, `"`, `""`)+`"`), importer.Source{Name: "h.csv"})
		require.NoError(t, err)
		var file map[string]any
		require.NoError(t, yaml.Unmarshal([]byte(text), &file), text)
		type mapping = map[string]any
		require.Equal(t, mapping{"hosts": mapping{"edge": []any{mapping{"address": "a", "ssh": mapping{"key": "/" + cell}}}}}, file)
	})
}

func FuzzImport(f *testing.F) {
	for _, name := range []string{"hosts.ini", "hosts.yaml", "shops.csv", "outputs.json"} {
		f.Add(sample(f, name))
	}
	f.Fuzz(func(t *testing.T, content string) {
		if text, _, err := importer.Import(strings.NewReader(content), importer.Source{Name: "stdin", DefaultRole: inventory.Edge}); err == nil {
			var top map[string]yaml.Node
			require.NoError(t, yaml.Unmarshal([]byte(text), &top), text)
			assert.Subset(t, []string{"cluster", "ssh", "pools", "hosts"}, slices.Collect(maps.Keys(top)))
		}
	})
}
