"""Random problems for the solvers, in SMT-LIB: integers, arrays, a function and bit vectors."""
import random

VARIABLES = 12


class Terms(random.Random):
    def integer(self, depth: int) -> str:
        if not depth:
            return self.choice([f"x{self.randrange(VARIABLES)}", str(self.randrange(50))])
        form = self.choice(["(+ {} {})", "(* 3 {})", "(select (store a {} {}) {})", "(f {})",
                            f"(ite {self.comparison(depth - 1)} {{}} {{}})"])
        return form.format(*(self.integer(depth - 1) for _ in range(form.count("{}"))))

    def bits(self, depth: int) -> str:
        if not depth:
            return f"b{self.randrange(VARIABLES)}"
        operator = self.choice(["bvadd", "bvand", "bvxor", "bvmul", "bvlshr"])
        return f"({operator} {self.bits(depth - 1)} {self.bits(depth - 1)})"

    def comparison(self, depth: int) -> str:
        operator, term = self.choice([("<", self.integer), ("bvult", self.bits)])
        return f"({operator} {term(depth)} {term(depth)})"


def problems(count: int, check: str) -> str:
    terms = Terms(1)
    lines = ["(set-logic ALL)", "(declare-const a (Array Int Int))", "(declare-fun f (Int) Int)"]
    lines += [f"(declare-const x{i} Int) (declare-const b{i} (_ BitVec 5))" for i in range(VARIABLES)]
    for _ in range(count):
        clauses = [f"(assert (or {terms.comparison(2)} {terms.comparison(2)}))" for _ in range(2)]
        lines += ["(push 1)", *clauses, check, "(pop 1)"]
    return "\n".join(lines)
