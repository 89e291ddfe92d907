package analyzer

import (
	"go/ast"

	"github.com/tyke-kv/tyke/internal/pattern"
)

// A declarer is a function that takes a schema and then a pattern.
type declarer struct {
	placeholders int
	keys         bool // it is one of Key to Key3, and so takes Partitioned
	advice       string
}

const (
	adviseKeys    = "write one <name> for each parameter, or choose among Key, Key1, Key2 and Key3"
	adviseSole    = "a name with a placeholder for the tenant needs DefinePer"
	adviseTenants = `write one for the tenant, as in "notes:<team>"`
)

var declarers = map[string]declarer{
	"tyke.Key":               {0, true, adviseKeys},
	"tyke.Key1":              {1, true, adviseKeys},
	"tyke.Key2":              {2, true, adviseKeys},
	"tyke.Key3":              {3, true, adviseKeys},
	"documents.Define":       {0, false, adviseSole},
	"documents.DefineMap":    {0, false, "a name with a placeholder for the tenant needs DefineMapPer"},
	"documents.DefinePer":    {1, false, adviseTenants},
	"documents.DefineMapPer": {1, false, adviseTenants},
	"objects.Define":         {0, false, adviseSole},
	"objects.DefinePer":      {1, false, adviseTenants},
}

// checkPatterns finds constant patterns and prefixes that would be refused. A valid
// prefix has no placeholder and closes its braces, so each can be judged alone.
func (c *checker) checkPatterns() {
	for cursor := range c.root.Preorder((*ast.CallExpr)(nil)) {
		call := cursor.Node().(*ast.CallExpr)
		name := c.callee(call)
		if d, ok := declarers[name]; ok && len(call.Args) > 1 {
			c.checkDeclaration(call, name, d)
		} else if name == "tyke.NewSchema" || name == "tyke.Prefix" {
			if n, ok := c.placeholders(call.Args[0]); ok && n > 0 {
				c.report(call.Args[0], "a prefix takes no placeholder: move it into the pattern of each key")
			}
		}
	}
}

func (c *checker) checkDeclaration(call *ast.CallExpr, name string, d declarer) {
	n, ok := c.placeholders(call.Args[1])
	if !ok {
		return
	}
	if d.keys {
		switch partitioned, sure := c.option(call, 2, "tyke.Partitioned"); {
		case partitioned != nil && d.placeholders == 0:
			c.report(partitioned, "only a family can be partitioned: use Key1, Key2 or Key3")
			return
		case partitioned != nil:
			name += " with Partitioned"
			d.placeholders++
			d.advice = "write one <name> for each parameter, and one for the partition before the last"
		case !sure && d.placeholders > 0 && n == d.placeholders+1:
			return
		}
	}
	if n != d.placeholders {
		c.report(call.Args[1], "wrong count of placeholders: %s takes %d, and this pattern has %d; %s", name, d.placeholders, n, d.advice)
	}
}

// placeholders counts those of a constant pattern, or reports that it is malformed.
func (c *checker) placeholders(e ast.Expr) (n int, ok bool) {
	text, ok := c.text(e)
	if !ok {
		return 0, false
	}
	p, err := pattern.Parse(text)
	if err != nil {
		c.report(e, "malformed pattern: %v", err)
		return 0, false
	}
	return p.Placeholders(), true
}
