package analyzer

import (
	"go/ast"
	"go/token"
	"go/types"
)

// A walk goes through a transaction's function. Branches may well use different
// instances, so each statement is judged with only the reads that always precede it.
type walk struct {
	*tracer
	reader  *types.Var
	writes  bool    // the function's last result but one is an Op
	commits []reach // of each return that may succeed
}

func (t *tracer) transaction(function ast.Expr, writes bool) reach {
	var definition ast.Node = ast.Unparen(function)
	if method, ok := definition.(*ast.SelectorExpr); ok {
		definition = method.Sel
	}
	if name, ok := definition.(*ast.Ident); ok {
		definition = t.definitions[t.TypesInfo.Uses[name]]
	}
	var body *ast.BlockStmt
	switch f := definition.(type) {
	case *ast.FuncLit:
		body = f.Body
	case *ast.FuncDecl:
		body = f.Body
	}
	if body == nil {
		return reach{}
	}
	return t.once(body, func() reach {
		w := &walk{tracer: t, reader: t.readerOf(definition), writes: writes}
		w.statement(body, reach{})
		return common(w.commits)
	})
}

// statement returns what is sure to have been read after s, given what was before.
func (w *walk) statement(s ast.Node, read reach) reach {
	branch := func(list ...ast.Stmt) reach {
		r := read
		for _, s := range list {
			r = w.statement(s, r)
		}
		return r
	}
	switch s := s.(type) {
	case *ast.AssignStmt, *ast.DeclStmt, *ast.ExprStmt:
		read = w.reads(s, read)
	case *ast.ReturnStmt:
		w.exit(s, w.reads(s, read))
	case *ast.BlockStmt:
		read = branch(s.List...)
	case *ast.LabeledStmt: // a goto may have skipped the reads
		read = w.statement(s.Stmt, reach{})
	case *ast.IfStmt:
		read = branch(s.Init)
		branch(s.Body)
		branch(s.Else)
	case *ast.SwitchStmt:
		read = branch(s.Init)
		branch(s.Body)
	case *ast.TypeSwitchStmt:
		branch(s.Body)
	case *ast.SelectStmt:
		branch(s.Body)
	case *ast.ForStmt:
		branch(s.Body)
	case *ast.RangeStmt:
		branch(s.Body)
	case *ast.CaseClause:
		branch(s.Body...)
	case *ast.CommClause:
		branch(s.Body...)
	}
	return read
}

// reads adds the queries that a simple statement runs on the Reader.
func (w *walk) reads(s ast.Node, read reach) reach {
	ast.Inspect(s, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncLit:
			return false
		case *ast.BinaryExpr:
			return n.Op != token.LAND && n.Op != token.LOR
		case *ast.CallExpr:
			if do, ok := n.Fun.(*ast.SelectorExpr); ok && w.callee(n) == "tyke.(Do)" && len(n.Args) == 2 {
				if name, ok := n.Args[1].(*ast.Ident); ok && w.TypesInfo.Uses[name] == w.reader {
					read = w.step(n, read.and(w.trace(do.X)))
				}
			}
		}
		return true
	})
	return read
}

func (w *walk) exit(s *ast.ReturnStmt, read reach) {
	if n := len(s.Results); w.writes && n >= 2 {
		op, err := s.Results[n-2], s.Results[n-1]
		if w.TypesInfo.Types[op].IsNil() && !w.TypesInfo.Types[err].IsNil() {
			return // a failure
		}
		read = w.step(op, read.and(w.trace(op)))
	}
	w.commits = append(w.commits, read)
}
