package analyzer

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/types/typeutil"
)

// checkUnrun finds calls that build an operation which nothing then takes.
func (c *checker) checkUnrun() {
	for cursor := range c.root.Preorder((*ast.ExprStmt)(nil), (*ast.DeferStmt)(nil), (*ast.GoStmt)(nil), (*ast.AssignStmt)(nil)) {
		switch s := cursor.Node().(type) {
		case *ast.ExprStmt:
			c.dropped(s.X, "call its Do, or make it a part of a step")
		case *ast.DeferStmt:
			c.dropped(s.Call, "defer a call of its Do")
		case *ast.GoStmt:
			c.dropped(s.Call, "call its Go, or its Do in a goroutine")
		case *ast.AssignStmt:
			for i, value := range s.Rhs {
				if len(s.Lhs) == len(s.Rhs) && isBlank(s.Lhs[i]) {
					c.dropped(value, "call its Do, or make it a part of a step")
				}
			}
		}
	}
}

func (c *checker) dropped(e ast.Expr, advice string) {
	call, ok := ast.Unparen(e).(*ast.CallExpr)
	if !ok || !c.buildsOp(call) {
		return
	}
	if method, ok := call.Fun.(*ast.SelectorExpr); ok && c.callee(call) != "" && isOp(c.TypesInfo.TypeOf(method.X)) {
		if _, built := ast.Unparen(method.X).(*ast.CallExpr); !built || method.Sel.Name == "Into" {
			c.report(call, "%s returns a new operation, which is never run: pass that to tyke.Atomic or its like", method.Sel.Name)
			return
		}
	}
	c.report(call, "this operation is built but never run: %s", advice)
}

// buildsOp goes by a function's declared results, so that a container of any
// type may drop an operation that it held.
func (c *checker) buildsOp(call *ast.CallExpr) bool {
	fun := c.TypesInfo.Types[call.Fun]
	if !fun.IsValue() {
		return false
	}
	if f, ok := typeutil.Callee(c.TypesInfo, call).(*types.Func); ok {
		fun.Type = f.Origin().Type()
	}
	signature, ok := fun.Type.Underlying().(*types.Signature)
	return ok && slices.ContainsFunc(slices.Collect(signature.Results().Variables()), func(v *types.Var) bool { return isOp(v.Type()) })
}

func isBlank(e ast.Expr) bool {
	name, ok := e.(*ast.Ident)
	return ok && name.Name == "_"
}
