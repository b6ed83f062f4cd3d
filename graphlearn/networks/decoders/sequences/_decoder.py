"""Sequences: built token by token, whether training showed them or not."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from graphlearn.core import Array, blocks, cached, generator
from graphlearn.kernels.protocol import takes_tokens
from graphlearn.networks.beliefs import Target, each_block
from graphlearn.networks.decoders._base import Guess
from graphlearn.networks.decoders._candidates import CandidateDecoder
from graphlearn.networks.decoders._top_k import Ranking, top_k
from graphlearn.networks.decoders.sequences._builder import Builder, block_rows
from graphlearn.networks.decoders.sequences._token_scores import TokenRegression, TokenScores
from graphlearn.networks.decoders.sequences._tokens import Alphabet, tokens_in, usual_form, written
from graphlearn.networks.decoders.sequences.solver import END, FIRST, GAP, NOTHING
from graphlearn.records import Column, Fills, Table, as_column, object_array
from graphlearn.relations import ObjectClass

MAX_BUILT = 1000
# What a candidate loses at each place where it contradicts the given sequence, and for a token
# that could not be built there.
_CONTRADICTION, _UNBUILT = 1e4, 30.0


class _Group(NamedTuple):
    """The records of a block that one builder serves, and the tokens that they give, or None."""

    builder: Builder
    asked: TokenScores
    given: Array
    informed: Array


@cached
@dataclass
class SequenceDecoder(CandidateDecoder):
    """The decoder of ``kind="sequence"``.

    Attributes
    ----------
    regression : TokenRegression or None
    builder, finisher : Builder or None
        For whole sequences, and for gaps.
    """

    questions: ClassVar = ("confidence", "partial")
    judged_by: ClassVar = "sequences"
    copies: ClassVar = False

    regression: TokenRegression | None = None
    builder: Builder | None = None
    finisher: Builder | None = None

    @classmethod
    def suits(cls, source: ObjectClass) -> bool:
        return takes_tokens(source.kernel)

    def _held_out(self, target: Target) -> tuple[TokenRegression, TokenScores, Array]:
        name = f"token_scores_{target.index}"
        return target.network.cache.get(name, lambda: TokenRegression.fit(target))

    def _regression(self, target: Target) -> TokenRegression:
        return target.network.cache.fill(
            self, "regression", lambda: self._held_out(target)[0].without_folds()
        )

    def _builder(self, target: Target, *, for_gaps: bool) -> Builder:
        def fit() -> Builder:
            rng = generator(target.network.seed, "builder", target.index)
            return Builder.fit(*self._held_out(target), rng, for_gaps=for_gaps)

        return target.network.cache.fill(self, "finisher" if for_gaps else "builder", fit)

    def fit(self, target: Target) -> Builder:
        self._regression(target)
        return self._builder(target, for_gaps=False)

    def _ask(
        self, target: Target, table: Table, k: int, answer: Callable[[_Group], tuple[Array, ...]]
    ) -> tuple[Array, ...]:
        """Answer in blocks, with the records that give a sequence apart from the others."""
        regression, source = self._regression(target), target.source
        column = source.read(table) if target.partial else Column.empty(source.name, table.rows)
        given, size = tokens_in(source, column), block_rows(regression, k)
        found: list[Any] = []
        order = np.argsort(column.observed, kind="stable")
        for for_gaps in np.unique(column.observed).tolist() or [False]:
            rows = np.flatnonzero(column.observed == for_gaps)
            builder, parts = self._builder(target, for_gaps=for_gaps), []
            for block in target.blocks(table.take(rows)):
                for part in blocks(len(block), size):
                    parts.append((builder, block.take(part), given[rows[part]]))
                rows = rows[len(block) :]
            found += parts

        def ask(part: Any) -> tuple[Array, ...]:
            builder, block, tokens = part
            batch, belief = target.believe(block)
            codes = regression.options.alphabet.encode(tokens)
            informed = belief.evidence | (codes >= END).any(axis=1)
            return answer(_Group(builder, regression(batch, belief, codes), tokens, informed))

        return tuple(array[np.argsort(order)] for array in each_block(found, ask))

    def _best(self, target: Target, table: Table) -> tuple[Array, ...]:
        """Each record's likeliest tokens, and the chance that they are all right."""
        regression = self._regression(target)
        alphabet = regression.options.alphabet

        def best(group: _Group) -> tuple[Array, Array]:
            found = group.builder.build(regression, group.asked, 1)
            chance = group.builder.confidence(group.asked, found)
            chance[~group.informed] = np.nan
            for row, given in enumerate(group.given):
                if given is not None:
                    # Beyond the longest training sequence, a gap is a blind guess.
                    chance[row] *= alphabet.size ** -float(given[alphabet.places - 1 :].count(None))
                    chance[row] = chance[row] if None in given else 1.0
            return object_array(map(alphabet.decode, found.codes[:, 0], group.given)), chance

        return self._ask(target, table, 1, best)

    def predict(self, target: Target, table: Table) -> Array:
        form = usual_form(target.source, target.sample)
        return written(target.source, self._best(target, table)[0], form)

    def confidence(self, target: Target, table: Table) -> Array:
        return self._best(target, table)[1]

    def outcomes(self, target: Target, table: Table, truth: Column) -> Array:
        """Whether each is exactly right. Any token is right where the truth has a gap."""
        pairs = zip(self._best(target, table)[0], tokens_in(target.source, truth), strict=True)
        return np.array([agrees(built, true) for built, true in pairs], dtype=float)

    def unfinished(self, target: Target, table: Table) -> Array:
        return target.source.has_gaps(table)

    def guess(self, target: Target, table: Table, level: float | None) -> Guess:
        return Guess(*self._best(replace(target, partial=True), table))

    def fills(self, target: Target, table: Table, rows: Array, values: Array) -> Fills:
        """A column that holds sequences gets more in their form: a typed one takes no other."""
        source = target.source
        column = source.read(table)
        form = usual_form(source, column if column.observed.any() else target.sample)
        return {source.columns[0]: (rows, written(source, values, form))}

    def draw_gaps(self, target: Target, table: Table, rng: np.random.Generator) -> list[Any]:
        """The records' sequences, with each gap drawn by itself from its place's probabilities."""
        regression = self._regression(target)
        options = regression.options
        logs, given = self._ask(
            replace(target, partial=True),
            table,
            1,
            lambda group: (group.builder.place_logs(regression, group.asked), group.given),
        )
        logs += rng.gumbel(size=logs.shape)
        ends = zip(options.starts, options.starts[1:], strict=False)
        codes = np.column_stack([options.codes[a + logs[:, a:b].argmax(axis=1)] for a, b in ends])
        return list(map(options.alphabet.decode, codes, given))

    def rank(self, target: Target, table: Table, candidates: Column | None, k: int) -> Ranking:
        if candidates is None:
            return self._rank_built(target, table, k)
        if target.partial:
            return self._rank_completions(target, table, candidates, k)
        return super().rank(target, table, candidates, k)

    def _rank_built(self, target: Target, table: Table, k: int) -> Ranking:
        """An index is the sequence's place among the default candidates, or -1."""
        if k > MAX_BUILT:
            raise ValueError(
                f"k is {k:,}, and at most {MAX_BUILT:,} sequences are built for a record. Ask for "
                "fewer, or give candidates."
            )
        source, regression = target.source, self._regression(target)
        alphabet, form = regression.options.alphabet, usual_form(source, target.sample)
        listed = tokens_in(source, as_column(self.candidates(target), source.name))
        place = {tokens: at for at, tokens in reversed(list(enumerate(listed)))}

        def build(group: _Group) -> tuple[Array, Array, Array]:
            codes, logs = group.builder.build(regression, group.asked, k)
            indices, objects = np.full(logs.shape, -1), np.full(logs.shape, None, dtype=object)
            rows, _ = exists = np.nonzero(logs > -np.inf)
            built = list(map(alphabet.decode, codes[exists], group.given[rows]))
            indices[exists] = [place.get(tokens, -1) for tokens in built]
            objects[exists] = written(source, built, form)
            return indices, logs, objects

        return Ranking(*self._ask(target, table, k, build))

    def _rank_completions(
        self, target: Target, table: Table, candidates: Column, k: int
    ) -> Ranking:
        """Candidates by the tokens at the open places, after those that contradict less."""
        regression, offered = self._regression(target), tokens_in(target.source, candidates)
        options, own = regression.options, Alphabet.of(offered)
        codes, spelled = options.alphabet.encode(offered), own.encode(offered)
        taken = options.taken(codes)

        def best(group: _Group) -> tuple[Array, Array]:
            logs = group.builder.place_logs(regression, group.asked).clip(-_UNBUILT)
            logs = np.pad(logs, [(0, 0), (0, 1)], constant_values=-_UNBUILT)
            wanted = own.encode(group.given)

            def score(part: slice) -> Array:
                scores = np.zeros((len(logs), len(codes[part])))
                for row, (given, known) in enumerate(zip(group.asked.given, wanted, strict=True)):
                    is_open = (given == GAP) | (group.given[row] is None) & (codes[part] != NOTHING)
                    fits = (spelled[part] == known) | (known == NOTHING)
                    fits |= (known == GAP) & (spelled[part] >= FIRST)
                    fits |= (known >= FIRST) & (spelled[part] == GAP)
                    scores[row] = (logs[row, taken[part]] * is_open).sum(axis=1)
                    scores[row] -= _CONTRADICTION * (~fits).sum(axis=1)
                return scores

            return top_k(score, len(logs), len(offered), min(k, len(offered)))

        indices, scores = self._ask(target, table, 1, best)
        return Ranking(indices, scores, self._as_given(target, candidates)[indices])


def agrees(built: tuple[Any, ...], true: tuple[Any, ...]) -> bool:
    pairs = zip(built, true, strict=False)
    return len(built) == len(true) and all(t is None or b == t for b, t in pairs)
