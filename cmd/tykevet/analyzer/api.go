package analyzer

import (
	"go/ast"
	"go/constant"
	"go/types"
	"path"
	"slices"

	"golang.org/x/tools/go/types/typeutil"
)

const core = "github.com/tyke-kv/tyke"

var libraries = []string{core, core + "/documents", core + "/objects", core + "/locks", core + "/jobs"}

// apiName names an export of Tyke as users write it: "tyke.Key", "jobs.Define".
// A method is "tyke.(Do)", whatever its receiver. Anything else is "".
func apiName(obj types.Object) string {
	if obj == nil || obj.Pkg() == nil || !obj.Exported() || !slices.Contains(libraries, obj.Pkg().Path()) {
		return ""
	}
	name := obj.Name()
	if f, ok := obj.(*types.Func); ok && f.Signature().Recv() != nil {
		name = "(" + name + ")"
	}
	return path.Base(obj.Pkg().Path()) + "." + name
}

// callee returns the apiName of what e calls, if e is a call.
func (c *checker) callee(e ast.Expr) string {
	if call, ok := ast.Unparen(e).(*ast.CallExpr); ok {
		return apiName(typeutil.Callee(c.TypesInfo, call))
	}
	return ""
}

// text returns the value of a constant string.
func (c *checker) text(e ast.Expr) (string, bool) {
	if v := c.TypesInfo.Types[e].Value; v != nil && v.Kind() == constant.String {
		return constant.StringVal(v), true
	}
	return "", false
}

// option finds the last call of the named option among a call's arguments, from
// the first on. An option that is made elsewhere could be it, and leaves that unsure.
func (c *checker) option(call *ast.CallExpr, first int, name string) (found *ast.CallExpr, sure bool) {
	sure = true
	for _, arg := range call.Args[first:] {
		switch c.callee(arg) {
		case name:
			found, sure = ast.Unparen(arg).(*ast.CallExpr), true
		case "":
			sure = false
		}
	}
	return found, sure
}

func isNamed(t types.Type, pkg, name string) bool {
	named, ok := types.Unalias(t).(*types.Named)
	return ok && named.Obj().Name() == name && named.Obj().Pkg() != nil && named.Obj().Pkg().Path() == pkg
}

func isReader(t types.Type) bool  { return isNamed(t, core, "Reader") }
func isContext(t types.Type) bool { return isNamed(t, "context", "Context") }

func isDB(t types.Type) bool {
	pointer, ok := types.Unalias(t).(*types.Pointer)
	return ok && isNamed(pointer.Elem(), core, "DB")
}

// isOp and isShape go by the methods that seal tyke.Op and tyke.Shape, since a
// package can use both without importing them.
func isOp(t types.Type) bool    { return sealedBy(t, "join") }
func isShape(t types.Type) bool { return sealedBy(t, "handle") }

// sealedBy leaves out pointers: a builder that embeds an Op returns itself as one.
func sealedBy(t types.Type, method string) bool {
	if _, pointer := types.Unalias(t).(*types.Pointer); pointer || t == nil {
		return false
	}
	for m := range types.NewMethodSet(t).Methods() {
		if m.Obj().Name() == method && m.Obj().Pkg().Path() == core {
			return true
		}
	}
	return false
}
