"""The scan: a query's local alignment score against every template, without traceback.

Templates of like length sit side by side, one to a 16-bit vector lane. The arithmetic is
integer, so scores are the same on every CPU and for any number of threads.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from foldsearch.features.aligner import Gaps, best_score
from foldsearch.library.alphabet import LETTERS
from foldsearch.library.devices import CPU
from foldsearch.library.vectors import DIMENSIONS, MIDDLE, STEP, expand

# This file keeps its vector code beside its kernels, since numba's cache sees only one file.

LANES = 32
CELL_OFFSET = 0.25
GAP_OPEN = 1.0
GAP_EXTEND = 0.1
_BLOCK = 8
"""Numbers that CPUs shuffle among themselves in one step. A residue's vector fills one block."""
_TABLE_WIDTH = -(-len(LETTERS) // _BLOCK) * _BLOCK
_PAIRS = DIMENSIONS // 2
_UNIT = 64
"""Integer steps in a score of one."""
SHIFT = 4
"""Products carry this many more bits than the alignment, which drops them."""
OPEN, EXTEND = round(GAP_OPEN * _UNIT), round(GAP_EXTEND * _UNIT)
_CEILING = np.iinfo(np.int16).max
GAPS = Gaps.uniform(OPEN / _UNIT, EXTEND / _UNIT)


@dataclass(frozen=True)
class ScanQuery:
    """A query as the scan sees it."""

    vectors: NDArray[np.float32]
    """(L, 32)."""
    codes: NDArray[np.uint8]
    """(L)."""


@dataclass(frozen=True)
class ScanTemplates:
    """The residues of T templates, end to end."""

    offsets: NDArray[np.int64]
    """(T + 1)."""
    vectors: NDArray[np.uint8]
    """(N, 16), compressed."""
    environments: NDArray[np.uint16]
    """(N): rows of `substitutions`."""
    substitutions: NDArray[np.float32]
    """(environments, 21): what each query letter adds to a cell's score."""

    def cell_scores(self, query: ScanQuery, residues: slice) -> NDArray[np.float32]:
        """(query, template): the scores that the scan adds up, before it rounds them."""
        scores = query.vectors @ expand(self.vectors[residues]).T
        scores += (self.substitutions[self.environments[residues]].T - CELL_OFFSET)[query.codes]
        return scores


@dataclass(frozen=True)
class Rounded:
    """A query's scores as integers. A cell scores `(weights @ levels + constant + table entry)
    >> SHIFT`, where `levels` are the template residue's 32 numbers from 0 to 15.
    """

    weights: NDArray[np.int8]
    """(L, 32)."""
    constants: NDArray[np.int16]
    """(L)."""
    table: NDArray[np.int16]
    """(environments, 21)."""
    codes: NDArray[np.uint8]

    @classmethod
    def of(cls, query: ScanQuery, substitutions: NDArray[np.float32]) -> "Rounded":
        fine = _UNIT << SHIFT
        weights = np.rint(query.vectors * (STEP * fine)).astype(np.int8)
        constants = np.rint(-MIDDLE * weights.sum(1) - CELL_OFFSET * fine) + (1 << SHIFT) // 2
        table = np.rint(substitutions * fine).astype(np.int16)
        return cls(weights, constants.astype(np.int16), table, query.codes)


def scan(
    query: ScanQuery, templates: ScanTemplates, threads: int = 1, device: str = CPU
) -> NDArray[np.float32]:
    """(T): each template's best local alignment score."""
    rounded = Rounded.of(query, templates.substitutions)
    if device == CPU:
        best = _scan_on_cpu(rounded, templates, threads)
    else:
        from foldsearch.features.torch_scan import scan_in_torch

        best = scan_in_torch(rounded, templates, device)
    scores = np.divide(best, _UNIT, dtype=np.float32)
    for too_good in np.flatnonzero(best >= _CEILING):
        residues = slice(*templates.offsets[too_good : too_good + 2])
        scores[too_good] = best_score(templates.cell_scores(query, residues), GAPS)
    return scores


def _scan_on_cpu(query: Rounded, templates: ScanTemplates, threads: int) -> NDArray[np.integer]:
    # A word of four levels unpacks to the pairs (0, 2) and (1, 3).
    weights = query.weights.reshape(-1, 2, 2).swapaxes(1, 2).reshape(query.weights.shape)
    # Each number is written twice: a CPU spreads 32 bits over a vector as it loads, but not 16.
    rows = np.column_stack([weights.view(np.int16), query.constants]).repeat(2, axis=1)
    # The last row is for the lanes whose templates have ended, where no cell may score.
    table = np.full((len(query.table) + 1, _TABLE_WIDTH), -(_CEILING // 2), np.int16)
    table[:-1, : len(LETTERS)] = query.table
    longest_first = np.argsort(-np.diff(templates.offsets), kind="stable")
    best = np.empty(len(longest_first), np.int16)

    def share(thread: int) -> None:
        _scan_groups(
            rows.view(np.int32), query.codes, templates.offsets,
            _read_only(templates.vectors.view(np.uint16)), _read_only(templates.environments),
            table, longest_first, thread, threads, best,
        )  # fmt: skip

    if threads == 1:
        share(0)
    else:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(share, range(threads)))
    return best


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    """As a library's arrays are. Numba would compile a kernel again for writable ones."""
    return np.broadcast_to(array, array.shape)


def length_scale(query_length: Any, template_length: Any) -> Any:
    """What an alignment score is divided by, so that templates of all lengths compare."""
    return query_length**0.30 * template_length**0.34


@njit(cache=True, nogil=True)
def _scan_groups(
    rows: NDArray[np.int32],
    codes: NDArray[np.uint8],
    offsets: NDArray[np.int64],
    vectors: NDArray[np.uint16],
    environments: NDArray[np.uint16],
    table: NDArray[np.int16],
    order: NDArray[np.int64],
    thread: int,
    threads: int,
    best: NDArray[np.int16],
) -> None:
    words, by_letter = _aligned_rows(_BLOCK), _aligned_rows(_TABLE_WIDTH)
    residues, table_rows = np.zeros(LANES, np.int64), np.zeros(LANES, np.int64)
    state = _aligned_rows(2 * len(codes) + 1)
    for first in range(thread * LANES, len(order), threads * LANES):
        group = order[first : first + LANES]
        starts = offsets[group]
        lengths = offsets[group + 1] - starts
        state[:] = 0
        for column in range(lengths[0]):
            for lane in range(len(group)):
                residues[lane] = starts[lane] + min(column, lengths[lane] - 1)
                environment = environments[np.uint64(residues[lane])]
                table_rows[lane] = environment if column < lengths[lane] else len(table) - 1
            _rows_to_lanes(vectors, residues, 0, words)  # type: ignore[call-arg]
            for block in range(_TABLE_WIDTH // _BLOCK):
                _rows_to_lanes(table, table_rows, block, by_letter)
            _sweep_column(rows, codes, words, by_letter, state)
        best[group] = state[-1, : len(group)]


@njit(cache=True, nogil=True)
def _aligned_rows(count: int) -> NDArray[np.int16]:
    """Zeroed rows of LANES numbers, none of which straddles two cache lines."""
    room = np.zeros((count + 1) * LANES, np.int16)
    skip = np.int64(-np.int64(room.ctypes.data) % 64) // 2
    return room[skip : skip + count * LANES].reshape(count, LANES)


_I16, _I32, _I64 = (ir.IntType(bits) for bits in (16, 32, 64))
_VECTOR = ir.VectorType(_I16, LANES)


class _Lanes:
    """Emits operations on vectors of LANES 16-bit numbers."""

    def __init__(self, builder: ir.IRBuilder, features: str) -> None:
        self.builder = builder
        self.features = features.split(",")

    def call(self, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, arguments)

    def binary(self, name: str, left: ir.Value, right: ir.Value) -> ir.Value:
        return self.call(f"llvm.{name}.v{LANES}i16", _VECTOR, left, right)

    def pick(self, left: ir.Value, right: ir.Value, places: range | list[int]) -> ir.Value:
        mask = ir.Constant(ir.VectorType(_I32, len(places)), list(places))
        return self.builder.shuffle_vector(left, right, mask)

    def row(self, array: Any, index: ir.Value) -> ir.Value:
        return self.builder.gep(
            self.builder.bitcast(array.data, _VECTOR.as_pointer()), [index], source_etype=_VECTOR
        )

    def load(self, array: Any, index: ir.Value) -> ir.Value:
        return self.builder.load(self.row(array, index), typ=_VECTOR)

    def spread(self, array: Any, index: ir.Value) -> ir.Value:
        """A vector filled with one 32-bit element of an array."""
        single = ir.Constant(ir.VectorType(_I32, 1), ir.Undefined)
        value = self.builder.load(self.builder.gep(array.data, [index]))
        single = self.builder.insert_element(single, value, _I32(0))
        return self.builder.bitcast(self.pick(single, single, [0] * (LANES // 2)), _VECTOR)

    def riffle(self, left: ir.Value, right: ir.Value) -> list[ir.Value]:
        """Takes from each in turn: from the lower half of every block, and from the upper."""
        lane = np.arange(LANES)
        places = lane - lane % _BLOCK + lane % _BLOCK // 2 + lane % 2 * LANES
        return [self.pick(left, right, (places + half).tolist()) for half in (0, _BLOCK // 2)]

    def multiply_pairs(self, unsigned: ir.Value, signed: ir.Value) -> ir.Value:
        """In each lane, the product of the low bytes plus that of the high bytes."""
        b = self.builder
        left, right = (
            b.bitcast(v, ir.VectorType(ir.IntType(8), 2 * LANES)) for v in (unsigned, signed)
        )
        if "+avx512bw" in self.features:
            return self.call("llvm.x86.avx512.pmaddubs.w.512", _VECTOR, left, right)
        if "+avx2" in self.features:
            low, high = (
                self.call(
                    "llvm.x86.avx2.pmadd.ub.sw",
                    ir.VectorType(_I16, LANES // 2),
                    self.pick(left, left, half),
                    self.pick(right, right, half),
                )
                for half in (range(LANES), range(LANES, 2 * LANES))
            )
            return self.pick(low, high, range(LANES))
        eight = _filled(8)
        low = b.mul(b.and_(unsigned, _filled(255)), b.ashr(b.shl(signed, eight), eight))
        return b.add(low, b.mul(b.lshr(unsigned, eight), b.ashr(signed, eight)))


def _filled(value: int) -> ir.Constant:
    return ir.Constant(_VECTOR, [value] * LANES)


def _arrays(context: Any, b: ir.IRBuilder, signature: Any, values: Any) -> list[Any]:
    return [
        context.make_array(kind)(context, b, value) if isinstance(kind, types.Array) else value
        for kind, value in zip(signature.args, values, strict=True)
    ]


@intrinsic
def _rows_to_lanes(
    typing: Any, source: Any, chosen: Any, block: Any, target: Any
) -> tuple[Any, Callable[..., None]]:
    """`target[k, lane] = source[chosen[lane], k]`, for each k in one block."""

    def emit(context: Any, b: ir.IRBuilder, signature: Any, values: Any) -> None:
        source, chosen, block, target = _arrays(context, b, signature, values)
        lanes, piece = _Lanes(b, ""), ir.VectorType(_I16, _BLOCK)
        first, width = b.mul(block, _I64(_BLOCK)), b.extract_value(source.shape, 1)

        def load(lane: int) -> ir.Value:
            row = b.load(b.gep(chosen.data, [_I64(lane)]))
            place = b.gep(source.data, [b.add(b.mul(row, width), first)])
            # A CPU doesn't foresee so many streams by itself.
            ahead = b.gep(place, [_I64(8 * _BLOCK)])
            lanes.call("llvm.prefetch.p0", ir.VoidType(), ahead, _I32(0), _I32(3), _I32(1))
            return b.load(b.bitcast(place, piece.as_pointer()), align=2, typ=piece)

        def joined(parts: list[ir.Value]) -> ir.Value:
            if len(parts) == 1:
                return parts[0]
            left, right = joined(parts[: len(parts) // 2]), joined(parts[len(parts) // 2 :])
            return lanes.pick(left, right, range(len(parts) * _BLOCK))

        vectors = [joined([load(n) for n in range(k, LANES, _BLOCK)]) for k in range(_BLOCK)]
        # Three riffle shuffles transpose eight blocks of eight.
        for _ in range(3):
            pairs = zip(vectors[: _BLOCK // 2], vectors[_BLOCK // 2 :], strict=True)
            vectors = [vector for pair in pairs for vector in lanes.riffle(*pair)]
        for k, vector in enumerate(vectors):
            b.store(vector, lanes.row(target, b.add(first, _I64(k))))

    return types.void(source, chosen, types.int64, target), emit


@intrinsic
def _sweep_column(
    typing: Any, rows: Any, codes: Any, words: Any, by_letter: Any, state: Any
) -> tuple[Any, Callable[..., None]]:
    """Advance LANES alignments by one template residue, down the whole query.

    For each query residue, `state` holds the last column's best score and the score of a gap
    that runs on into this column. Its last row is the best score so far.
    """

    def emit(context: Any, b: ir.IRBuilder, signature: Any, values: Any) -> None:
        rows, codes, words, by_letter, state = _arrays(context, b, signature, values)
        lanes = _Lanes(b, context.codegen().magic_tuple()[2])
        levels = []
        for word in range(DIMENSIONS // 4):
            four = lanes.load(words, _I64(word))
            levels += [b.and_(b.lshr(four, _filled(shift)), _filled(0x0F0F)) for shift in (0, 4)]
        last_row = b.mul(codes.nitems, _I64(2))
        diagonal, down, best = (
            cgutils.alloca_once_value(b, start)
            for start in (_filled(0), _filled(0), lanes.load(state, last_row))
        )
        with cgutils.for_range(b, codes.nitems) as loop:
            first = b.mul(loop.index, _I64(_PAIRS + 1))
            *weights, total = (lanes.spread(rows, b.add(first, _I64(k))) for k in range(_PAIRS + 1))
            letter = b.zext(b.load(b.gep(codes.data, [loop.index])), _I64)
            total = b.add(total, lanes.load(by_letter, letter))
            for level, weight in zip(levels, weights, strict=True):
                total = b.add(total, lanes.multiply_pairs(level, weight))
            cell = b.ashr(total, _filled(SHIFT))

            score_row = b.mul(loop.index, _I64(2))
            gap_row = b.add(score_row, _I64(1))
            across = lanes.load(state, gap_row)
            score = lanes.binary("smax", lanes.binary("sadd.sat", b.load(diagonal), cell), across)
            score = lanes.binary("smax", score, b.load(down))
            b.store(lanes.load(state, score_row), diagonal)
            b.store(score, lanes.row(state, score_row))
            b.store(lanes.binary("smax", b.load(best), score), best)
            # Unsigned subtraction stops at zero, which is what makes the alignment local.
            opened = lanes.binary("usub.sat", score, _filled(OPEN))
            for gap, place in ((across, lanes.row(state, gap_row)), (b.load(down), down)):
                extended = lanes.binary("usub.sat", gap, _filled(EXTEND))
                b.store(lanes.binary("smax", extended, opened), place)
        b.store(b.load(best), lanes.row(state, last_row))

    return types.void(rows, codes, words, by_letter, state), emit
