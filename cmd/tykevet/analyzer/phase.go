package analyzer

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/ast/inspector"
)

// checkPhases finds calls that work on a *DB while a read phase runs.
func (c *checker) checkPhases() {
	for cursor := range c.root.Preorder((*ast.CallExpr)(nil)) {
		call := cursor.Node().(*ast.CallExpr)
		db, asReader := c.dbArgument(call)
		if db == nil {
			continue
		}
		phase := c.phaseOf(cursor)
		switch {
		case phase == nil || c.isOwn(db, phase):
		case asReader:
			c.report(db, "a read on the *DB inside a read phase is no part of the transaction: pass the Reader instead of %s", types.ExprString(db))
		case c.callee(call) == "tyke.(Do)":
			c.report(db, "a write on the *DB inside a read phase is no part of the transaction: return the operation, or run tyke.Aside(op) on the Reader")
		default:
			c.report(db, "the *DB is used inside a read phase, which may run many times: read through the Reader, or move this call out of the phase")
		}
	}
}

// dbArgument returns the *DB that a call works on: one that it takes as a Reader,
// or beside a context.
func (c *checker) dbArgument(call *ast.CallExpr) (db ast.Expr, asReader bool) {
	signature, ok := c.TypesInfo.TypeOf(call.Fun).Underlying().(*types.Signature)
	if !ok || !c.TypesInfo.Types[call.Fun].IsValue() {
		return nil, false
	}
	params := slices.Collect(signature.Params().Variables())
	blocks := slices.ContainsFunc(params, func(p *types.Var) bool { return isContext(p.Type()) })
	for i, arg := range call.Args[:min(len(call.Args), len(params))] {
		if t := params[i].Type(); isDB(c.TypesInfo.TypeOf(arg)) && (isReader(t) || isDB(t) && blocks) {
			return arg, isReader(t)
		}
	}
	return nil, false
}

// phaseOf returns the function with a Reader during which the code at cursor runs.
// A function literal within it may be kept for after the commit, so it counts only
// if it is called on the spot or uses the Reader too.
func (c *checker) phaseOf(cursor inspector.Cursor) ast.Node {
	var kept []inspector.Cursor
	for f := range cursor.Enclosing((*ast.FuncDecl)(nil), (*ast.FuncLit)(nil)) {
		if reader := c.readerOf(f.Node()); reader != nil {
			if slices.ContainsFunc(kept, func(literal inspector.Cursor) bool { return !c.mentions(literal, reader) }) {
				return nil
			}
			return f.Node()
		}
		if f.ParentEdgeKind() != edge.CallExpr_Fun || f.Parent().ParentEdgeKind() == edge.GoStmt_Call {
			kept = append(kept, f)
		}
	}
	return nil
}

// readerOf returns a function's Reader parameter, if it has one.
func (c *checker) readerOf(function ast.Node) *types.Var {
	var t types.Type
	switch f := function.(type) {
	case *ast.FuncDecl:
		t = c.TypesInfo.TypeOf(f.Name)
	case *ast.FuncLit:
		t = c.TypesInfo.TypeOf(f)
	}
	if signature, ok := t.(*types.Signature); ok {
		for p := range signature.Params().Variables() {
			if isReader(p.Type()) {
				return p
			}
		}
	}
	return nil
}

func (c *checker) mentions(code inspector.Cursor, v *types.Var) bool {
	for name := range code.Preorder((*ast.Ident)(nil)) {
		if c.TypesInfo.Uses[name.Node().(*ast.Ident)] == v {
			return true
		}
	}
	return false
}

// isOwn reports whether a function has come by db on purpose: as a parameter
// beside its Reader, by opening it, or by finding that its Reader is one.
func (c *checker) isOwn(db ast.Expr, function ast.Node) bool {
	switch db := ast.Unparen(db).(type) {
	case *ast.TypeAssertExpr:
		return true
	case *ast.Ident:
		declared := c.TypesInfo.ObjectOf(db).Pos()
		return function.Pos() <= declared && declared < function.End()
	}
	return false
}
