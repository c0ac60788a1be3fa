"""A thin layer over TIR's nodes, for code that no schedule can express: work lists, gathers, bands and the plan.

All integers are 64 bits wide, and the code that is written here reaches LLVM as it stands.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import tvm
from tvm import ir, tirx

from gluonface.compiler.targets import Cpu

Value = Any
"""A TIR expression or a Python number."""
UNBOUNDED = 1 << 60
INDEX, FLOATS, BYTES, INTS, WORDS = "int64", "float32*", "uint8*", "int32*", "int64*"


def index(value: Value) -> Value:
    return tirx.const(value, INDEX) if isinstance(value, int) else value


def splat(value: Value, lanes: int) -> Value:
    """A vector of one value."""
    value = tirx.const(value, "float32") if isinstance(value, float) else value
    return tirx.Broadcast(value, lanes) if lanes > 1 else value


def pick(vector: Value, lanes: Sequence[int]) -> Value:
    return tirx.Shuffle([vector], list(lanes))


def clamp(value: Value, low: Value, high: Value) -> Value:
    """NaN gives `low`."""
    return tirx.min(tirx.max(value, low), high)


def ceil_div(value: Value, divisor: Value) -> Value:
    """For a value that is not negative."""
    return tirx.truncdiv(index(value + divisor - 1), divisor)


def ceil_shift(value: Value, shift: int) -> Value:
    return (value + ((1 << shift) - 1)) >> shift if shift else value


def flat_buffer(dtype: str, size: int = UNBOUNDED) -> Value:
    return tirx.decl_buffer((index(size),), dtype, layout=None)


@dataclass(frozen=True, eq=False)
class Pointer:
    """A place in a flat buffer. Adding to it counts in elements."""

    buffer: Value
    offset: Value = 0

    def __add__(self, offset: Value) -> "Pointer":
        return Pointer(self.buffer, self.offset + offset)

    def __getitem__(self, offset: Value) -> Value:
        return (self + offset).load()

    def load(self, lanes: int = 1) -> Value:
        return tirx.BufferLoad(self.buffer, [self.indices(lanes)])

    def indices(self, lanes: int) -> Value:
        return tirx.Ramp(index(self.offset), index(1), lanes) if lanes > 1 else index(self.offset)

    @property
    def address(self) -> Value:
        return tirx.address_of(self.load())

    @property
    def integer_address(self) -> Value:
        """The address as an int64, which `Code.pointer` converts back."""
        return tirx.reinterpret("uint64", self.address).astype(INDEX)


class Code:
    """The statements of one function, appended in order."""

    def __init__(self, module: "Module") -> None:
        self.module, self.cpu = module, module.cpu
        self._blocks: list[list[Value]] = [[]]

    def emit(self, statement: Value) -> None:
        self._blocks[-1].append(statement)

    def body(self) -> Value:
        return tirx.stmt_seq(*self._blocks.pop() or [0])

    def let(self, value: Value) -> Value:
        """Compute a value here, once."""
        if isinstance(value, int):
            return index(value)
        if value.ty == ir.PrimType(INDEX):  # through memory: TVM takes minutes to analyse chains of bound integers
            place = self.local(1, INDEX)
            self.store(place, value)
            return place.load()
        variable = tirx.Var("v", value.ty)
        self.emit(tirx.Bind(variable, value))
        return variable

    def store(self, place: Pointer, value: Value) -> None:
        value = tirx.const(value, place.buffer.dtype) if isinstance(value, int | float) else value
        self.emit(tirx.BufferStore(place.buffer, value, [place.indices(value.ty.dtype.lanes)]))

    def prefetch(self, place: Pointer) -> None:
        """Start loading a cache line. It need not be readable."""
        self.emit(tirx.Evaluate(tirx.call_llvm_intrin("void", "llvm.prefetch", place.address, 0, 2, 1)))

    def local(self, size: int, dtype: str = "float32") -> Pointer:
        """Memory on the stack, or registers if every index is a constant."""
        buffer = flat_buffer(dtype, size)
        self.emit(tirx.AllocBuffer(buffer))
        return Pointer(buffer)

    def pointer(self, address: Value, kind: str = FLOATS) -> Pointer:
        """The memory at a TIR pointer, or at an address that is held as an integer."""
        buffer = flat_buffer(kind.removesuffix("*"))
        # TVM tells LLVM that buffers never overlap, unless their data is a pointer variable.
        self.emit(tirx.DeclBuffer(buffer, data=self.let(tirx.reinterpret(_type(kind), address))))
        return Pointer(buffer)

    def fix(self, place: Pointer) -> Pointer:
        """The same place, with its offset computed here, once."""
        return Pointer(place.buffer, self.let(place.offset))

    @contextmanager
    def loop(self, stop: Value, start: Value = 0, step: int = 1, unroll: bool = True) -> Iterator[Value]:
        """LLVM may unroll the loop only if `unroll` is set and the trip count is a constant."""
        variable = tirx.Var("i", INDEX)
        count = index(stop - start) if step == 1 else ceil_div(stop - start, step)
        self._blocks.append([])
        yield variable * step + start
        body = self.body()
        annotations = {} if unroll and isinstance(count, tirx.IntImm) else {"disable_unroll": True}
        self.emit(tirx.For(variable, index(0), count, tirx.ForKind.SERIAL, body, annotations=annotations))

    @contextmanager
    def repeat_while(self, condition: Value) -> Iterator[None]:
        self._blocks.append([])
        yield
        body = self.body()
        self.emit(tirx.While(condition, body))

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        self._blocks.append([])
        yield
        body = self.body()
        self.emit(tirx.IfThenElse(condition, body, None))

    def call(self, function: ir.GlobalVar, *arguments: Value) -> None:
        self.emit(tirx.Evaluate(ir.Call(function, _values(arguments), ret_ty="int32")))

    def import_llvm(self, source: str) -> None:
        """Link in LLVM code, for what TIR cannot say: atomics, and the addresses of functions."""
        self.emit(tirx.AttrStmt(0, "pragma_import_llvm", ir.StringImm(source), tirx.Evaluate(0)))

    def call_external(self, name: str, *arguments: Value) -> Value:
        """Call a function of the imported LLVM code that returns an integer."""
        return self.let(tirx.call_extern(INDEX, name, *_values(arguments)))


class Module:
    """The functions of one object file."""

    def __init__(self, cpu: Cpu) -> None:
        self.cpu = cpu
        self._functions: dict[ir.GlobalVar, tirx.PrimFunc] = {}
        self._shared: dict[Hashable, ir.GlobalVar] = {}

    def shared(self, name: str, key: Hashable, make: Callable[[], tirx.PrimFunc]) -> ir.GlobalVar:
        """A private function, which is made only the first time that its name and key are asked for.

        It is never inlined: what TVM tells LLVM about the buffers of a TE function holds only inside it.
        """
        if (name, key) not in self._shared:
            function, symbol = make(), f"{name}_{len(self._functions)}"
            body = tirx.AttrStmt(0, "compute_scope", ir.StringImm(symbol), function.body)
            self._shared[name, key] = ir.GlobalVar(symbol)
            self._functions[self._shared[name, key]] = _returning_zero(function.with_body(body))
        return self._shared[name, key]

    def export(self, name: str, function: tirx.PrimFunc) -> ir.GlobalVar:
        symbol = ir.GlobalVar(name)
        self._functions[symbol] = _returning_zero(function).with_attr("global_symbol", name)
        return symbol

    def function(self, kinds: Sequence[str], write: Callable[..., None]) -> tirx.PrimFunc:
        """The function whose body `write(code, *parameters)` appends. A kind that ends in * is a pointer."""
        code, parameters = Code(self), [tirx.Var("p", _type(kind)) for kind in kinds]
        pairs = zip(parameters, kinds, strict=True)
        write(code, *[code.pointer(parameter, kind) if kind.endswith("*") else parameter for parameter, kind in pairs])
        return tirx.PrimFunc(parameters, code.body())

    def to_ir(self) -> tvm.IRModule:
        return tvm.IRModule(self._functions)


def _returning_zero(function: tirx.PrimFunc) -> tirx.PrimFunc:
    """TVM's functions return a status, and these cannot fail."""
    body = tirx.stmt_seq(function.body, tirx.Return(tirx.const(0, "int32")))
    return tirx.PrimFunc(function.params, body, ir.PrimType("int32"))


def _type(kind: str) -> ir.Type:
    return ir.PointerType(ir.PrimType(kind[:-1])) if kind.endswith("*") else ir.PrimType(kind)


def _values(arguments: Sequence[Value]) -> list[Value]:
    return [argument.address if isinstance(argument, Pointer) else index(argument) for argument in arguments]
