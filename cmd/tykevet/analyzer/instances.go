package analyzer

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/types/typeutil"
)

// A tracer follows handles and operations back to their schemas.
type tracer struct {
	*checker
	definitions map[types.Object]ast.Node // nil for a variable that changes
	known       map[ast.Node]reach
}

// checkInstances finds atomic steps that span instances, and tells other packages
// where this one's exports are.
func (c *checker) checkInstances() {
	t := &tracer{c, c.definitions(), map[ast.Node]reach{}}
	for call := range c.root.Preorder((*ast.CallExpr)(nil)) {
		t.trace(call.Node())
	}
	for obj, definition := range t.definitions {
		_, isFunc := obj.(*types.Func)
		if obj.Exported() && obj.Pkg() == c.Pkg && (isFunc || obj.Parent() == c.Pkg.Scope()) {
			if r := t.trace(definition); len(r.Sites) > 0 || r.OfRecord {
				c.ExportObjectFact(obj, &r)
			}
		}
	}
}

// definitions maps the package's functions to their declarations, and the variables
// that keep their first value to that value.
func (c *checker) definitions() map[types.Object]ast.Node {
	definitions := map[types.Object]ast.Node{}
	var changed []ast.Expr
	for cursor := range c.root.Preorder() {
		switch n := cursor.Node().(type) {
		case *ast.FuncDecl:
			definitions[c.TypesInfo.Defs[n.Name]] = n
		case *ast.ValueSpec:
			if len(n.Names) == len(n.Values) {
				for i, name := range n.Names {
					definitions[c.TypesInfo.Defs[name]] = n.Values[i]
				}
			}
		case *ast.AssignStmt:
			for i, target := range n.Lhs {
				if name, _ := target.(*ast.Ident); c.TypesInfo.Defs[name] == nil {
					changed = append(changed, target)
				} else if len(n.Lhs) == len(n.Rhs) {
					definitions[c.TypesInfo.Defs[name]] = n.Rhs[i]
				}
			}
		case *ast.RangeStmt:
			changed = append(changed, n.Key, n.Value)
		case *ast.UnaryExpr:
			if n.Op == token.AND {
				changed = append(changed, n.X)
			}
		case *ast.CallExpr: // a function of the program's own may change a slice
			for _, arg := range n.Args {
				if _, slice := c.TypesInfo.TypeOf(arg).Underlying().(*types.Slice); slice && c.callee(n) == "" {
					changed = append(changed, arg)
				}
			}
		}
	}
	for _, target := range changed {
		definitions[c.holder(target)] = nil
	}
	delete(definitions, nil)
	return definitions
}

// holder returns the variable that e is, or is a part of.
func (c *checker) holder(e ast.Expr) types.Object {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		return c.TypesInfo.Uses[e]
	case *ast.IndexExpr:
		return c.holder(e.X)
	case *ast.SelectorExpr:
		if c.TypesInfo.Selections[e] == nil {
			return c.holder(e.Sel)
		}
		return c.holder(e.X)
	}
	return nil
}

// trace returns the reach of an expression or a function, and reports the steps in
// it that span instances.
func (t *tracer) trace(n ast.Node) reach { return t.once(n, func() reach { return t.follow(n) }) }

func (t *tracer) once(n ast.Node, find func() reach) reach {
	r, ok := t.known[n]
	if !ok {
		t.known[n] = reach{} // ends recursion
		r = find()
		t.known[n] = r
	}
	return r
}

func (t *tracer) follow(n ast.Node) reach {
	switch n := n.(type) {
	case *ast.ParenExpr:
		return t.trace(n.X)
	case *ast.Ident:
		return t.object(t.TypesInfo.Uses[n])
	case *ast.SelectorExpr:
		return t.selector(n)
	case *ast.CallExpr:
		return t.call(n)
	case *ast.FuncLit:
		return t.results(n.Type, n.Body)
	case *ast.FuncDecl:
		return t.results(n.Type, n.Body)
	case *ast.IndexExpr: // a generic function with its type argument
		if _, generic := t.TypesInfo.TypeOf(n.X).(*types.Signature); generic {
			return t.trace(n.X)
		}
	case *ast.CompositeLit:
		if slice, ok := t.TypesInfo.TypeOf(n).Underlying().(*types.Slice); ok && isOp(slice.Elem()) {
			return t.all(n.Elts)
		}
	}
	return reach{}
}

func (t *tracer) all(parts []ast.Expr) (r reach) {
	for _, part := range parts {
		r = r.and(t.trace(part))
	}
	return r
}

func (t *tracer) object(obj types.Object) (r reach) {
	if f, ok := obj.(*types.Func); ok {
		obj = f.Origin()
	}
	if definition, ok := t.definitions[obj]; ok {
		return t.trace(definition)
	}
	if obj != nil {
		t.ImportObjectFact(obj, &r)
	}
	return r
}

// results returns what holds for a function's one result, whichever way it returns.
func (t *tracer) results(signature *ast.FuncType, body *ast.BlockStmt) reach {
	if body == nil {
		return reach{}
	}
	var choices []reach
	named := signature.Results != nil && len(signature.Results.List) > 0 && signature.Results.List[0].Names != nil
	ast.Inspect(body, func(n ast.Node) bool {
		if _, defers := n.(*ast.DeferStmt); defers && named { // it may replace the result
			choices = append(choices, reach{})
		}
		if exit, ok := n.(*ast.ReturnStmt); ok {
			var r reach
			if len(exit.Results) == 1 {
				r = t.trace(exit.Results[0])
			}
			choices = append(choices, r)
		}
		_, isExpr := n.(ast.Expr)
		return !isExpr
	})
	return common(choices)
}

// unbound are the methods whose operations need not tie a step to their instance.
var unbound = []string{"tyke.(Next)", "tyke.(Reserve)", "tyke.(Subscribers)", "documents.(NextID)", "documents.(Ready)"}

func (t *tracer) selector(e *ast.SelectorExpr) reach {
	switch selection := t.TypesInfo.Selections[e]; {
	case selection == nil:
		return t.trace(e.Sel)
	case selection.Kind() == types.FieldVal:
		if isShape(selection.Recv()) && isShape(selection.Type()) {
			return t.trace(e.X)
		}
	case apiName(selection.Obj()) == "":
		return t.object(selection.Obj())
	case !slices.Contains(unbound, apiName(selection.Obj())):
		results := selection.Obj().(*types.Func).Origin().Signature().Results()
		if results.Len() == 1 && (isOp(results.At(0).Type()) || isShape(results.At(0).Type())) {
			return t.trace(e.X)
		}
	}
	return reach{}
}

func (t *tracer) call(call *ast.CallExpr) reach {
	if len(call.Args) == 0 {
		return t.trace(call.Fun)
	}
	name, first, last := t.callee(call), call.Args[0], call.Args[len(call.Args)-1]
	if _, ok := declarers[name]; ok && len(call.Args) > 1 {
		return t.declaration(first, call.Args[1])
	}
	switch name {
	case "tyke.NewSchema":
		return t.schema(call)
	case "tyke.Field", "tyke.NumberField", "tyke.MapField", "tyke.NumberMapField", "tyke.Fields":
		return reach{OfRecord: true}
	case "jobs.Define", "jobs.DefineAction", "tyke.Extend", "tyke.MustCount",
		"tyke.Transform", "tyke.TransformCommand", "tyke.Optional", "tyke.OptionalCommand":
		return t.trace(first)
	case "tyke.Pipeline": // it may span instances, unless a step holds it
		return t.all(call.Args)
	case "tyke.Atomic", "tyke.Overdraw":
		return t.step(call, t.all(call.Args))
	case "tyke.Gather", "tyke.Collect", "tyke.Each", "tyke.ForEach":
		return t.step(call, t.trace(last))
	case "objects.(Create)", "objects.(Insert)":
		return t.step(call, t.all([]ast.Expr{call.Fun, last}))
	case "tyke.Transact", "tyke.Compute", "tyke.View":
		return t.transaction(first, name != "tyke.View")
	}
	r := t.trace(call.Fun)
	if r.OfRecord {
		return t.trace(first)
	}
	if method, ok := call.Fun.(*ast.SelectorExpr); ok && name != "" && isShape(t.TypesInfo.TypeOf(method.X)) {
		for _, arg := range call.Args { // the other keys of a union, a move and their like
			if types.Identical(t.TypesInfo.TypeOf(arg), t.TypesInfo.TypeOf(method.X)) {
				r = r.and(t.trace(arg))
			}
		}
		return t.step(call, r)
	}
	if f := typeutil.StaticCallee(t.TypesInfo, call); f != nil && name == "" {
		return t.object(f) // Fun may hold type arguments
	}
	return r
}

func (t *tracer) schema(call *ast.CallExpr) reach {
	var instance string
	option, sure := t.option(call, 1, "tyke.Instance")
	if option != nil && sure {
		instance, sure = t.text(option.Args[0])
	}
	if _, spread := t.TypesInfo.TypeOf(call.Args[0]).(*types.Tuple); spread || !sure {
		return reach{}
	}
	return reach{Sites: []site{{Instance: instance}}}
}

func (t *tracer) declaration(schema, pattern ast.Expr) (r reach) {
	for _, s := range t.trace(schema).Sites {
		s.Pattern, _ = t.text(pattern)
		r.Sites = append(r.Sites, s)
	}
	return r
}

// step judges the reach of one atomic step. One that it reports says nothing to the
// steps around it, so that a mistake is reported once.
func (t *tracer) step(at ast.Node, r reach) reach {
	if len(r.Sites) < 2 {
		return r
	}
	t.report(at, "this atomic step spans instances: %v; make a step for each instance, which tyke.Pipeline can send together", &r)
	return reach{}
}
