"""Sets: built from the probability of each member, whether training showed them or not.

Confidence is the product of the members' chances of being right, corrected on held-out records
because members are not independent. The audit adds up each member's log likelihood ratio against
the base rates, scaled so that it best tells a held-out record's own set from another's.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import scipy.sparse
from scipy.special import logit

from graphlearn.core import Array, blocks, cached
from graphlearn.kernels.protocol import jaccard_in
from graphlearn.networks.beliefs import Belief, Target, each_block
from graphlearn.networks.decoders._base import Guess, Misfit
from graphlearn.networks.decoders._candidates import CandidateDecoder
from graphlearn.networks.decoders._labels import below_unseen
from graphlearn.networks.decoders._top_k import Ranking, top_k
from graphlearn.networks.decoders.sets._best_sets import best_set, best_sets
from graphlearn.networks.decoders.sets._members import BLOCK_CELLS, MemberClassifier
from graphlearn.networks.decoders.sets._sample import SetSample, domain_of
from graphlearn.networks.encoding import FeatureBatch, SetDomain, sets_in
from graphlearn.records import Column, Fills, Table, as_column, object_array, positions
from graphlearn.relations import ObjectClass

MAX_BUILT = 1000
# What a candidate loses for each known member that it lacks: more than any other members can gain.
_CONTRADICTION = 1e4
# An audit flags a new member if under this share of training's sets brought one of their own.
_CLOSED = 0.01


class _Answer(NamedTuple):
    """What is believed of the sets of a block.

    ``known`` masks the members that a partial question gave, and ``new`` lists, for each record,
    those of them that training did not show. No training set had more than ``largest`` members.
    """

    block: Table
    belief: Belief
    proba: Array
    known: Array
    new: list[list[Any]]
    largest: float

    @property
    def best(self) -> Array:
        return best_set(self.proba, self.known, self.largest)


@cached
@dataclass
class SetDecoder(CandidateDecoder):
    """The decoder of ``kind="set"``.

    Attributes
    ----------
    classifier, quick_classifier : MemberClassifier or None
        The second is the audit's.
    """

    questions: ClassVar = ("predict_proba", "confidence", "partial")
    judged_by: ClassVar = "sets"
    copies: ClassVar = False

    classifier: MemberClassifier | None = None
    quick_classifier: MemberClassifier | None = None

    @classmethod
    def suits(cls, source: ObjectClass) -> bool:
        return jaccard_in(source.kernel) is not None

    def fit(self, target: Target) -> MemberClassifier:
        return target.network.cache.fill(self, "classifier", lambda: MemberClassifier.fit(target))

    def levels(self, target: Target) -> Array:
        return domain_of(target).members.copy()

    def _ask(self, target: Target, table: Table, answer: Callable[[_Answer], Any]) -> Any:
        classifier, domain, source = self.fit(target), domain_of(target), target.source
        largest = SetSample.of(target).largest

        def ask(block: Table) -> Any:
            batch, belief = target.believe(block)
            given = source.read(block) if target.partial else Column.empty(source.name, block.rows)
            known, new = domain.indicators(source, given)
            # That no member is known does not make the set empty.
            known = known @ scipy.sparse.diags_array(np.append(np.ones(len(domain.members)), 0.0))
            proba = classifier.proba(target, batch, belief, known)
            proba[[bool(members) for members in new], -1] = 0.0
            return answer(_Answer(block, belief, proba, known[:, :-1].toarray() > 0, new, largest))

        if target.partial:
            table.prepare(source.columns)
        size = BLOCK_CELLS // (len(domain.members) + 1)
        parts = [b.take(rows) for b in target.blocks(table) for rows in blocks(len(b), size)]
        return each_block(parts, ask)

    def _built(self, target: Target, found: _Answer, best: Array) -> Array:
        domain = domain_of(target)
        sets = ([*domain.members[mask], *new] for mask, new in zip(best, found.new, strict=True))
        return domain.written(target.source, sets)

    def predict(self, target: Target, table: Table) -> Array:
        return np.asarray(
            self._ask(target, table, lambda found: self._built(target, found, found.best))
        )

    def predict_proba(self, target: Target, table: Table) -> Array:
        return np.asarray(self._ask(target, table, lambda found: found.proba[:, :-1]))

    def guess(self, target: Target, table: Table, level: float | None) -> Guess:
        def guess(found: _Answer) -> tuple[Array, Array]:
            best = found.best
            chance = self.fit(target).confidence(target, found.belief, found.proba, best)
            return self._built(target, found, best), chance

        return Guess(*self._ask(target, table, guess))

    def fills(self, target: Target, table: Table, rows: Array, values: Array) -> Fills:
        """A column that holds sets gets more in their form: a typed one could take no other."""
        source = target.source
        if len(rows) and (column := source.read(table)).observed.any():
            sets, codes = sets_in(source, as_column(values, source.name))
            values = SetDomain.of(source, column).written(source, sets)[codes]
        return {source.columns[0]: (rows, values if len(rows) else object_array([]))}

    def rank(self, target: Target, table: Table, candidates: Column | None, k: int) -> Ranking:
        if candidates is None:
            return self._rank_built(target, table, k)
        if target.partial:
            return self._rank_completions(target, table, candidates, k)
        return super().rank(target, table, candidates, k)

    def _rank_built(self, target: Target, table: Table, k: int) -> Ranking:
        """An index is the set's place among the default candidates, or -1."""
        domain, source = domain_of(target), target.source
        if (k := min(k, 2 ** len(domain.members))) > MAX_BUILT:
            raise ValueError(
                f"k is {k:,}, and at most {MAX_BUILT:,} sets are built for a record. Ask for "
                "fewer, or give candidates."
            )
        listed, codes = sets_in(source, as_column(self.candidates(target), source.name))
        place = {frozenset(listed[codes[at]]): at for at in reversed(range(len(codes)))}

        def build(found: _Answer) -> tuple[Array, Array, Array]:
            shape = (len(found.block), k)
            indices, scores = np.full(shape, -1), np.full(shape, -np.inf)
            objects = np.full(shape, None, dtype=object)
            for row, best in enumerate(best_sets(found.proba, found.known, k, found.largest)):
                sets = [[*domain.members[places], *found.new[row]] for _, places in best]
                indices[row, : len(best)] = [place.get(frozenset(each), -1) for each in sets]
                scores[row, : len(best)] = [worth for worth, _ in best]
                objects[row, : len(best)] = domain.written(source, sets)
            return indices, scores, objects

        return Ranking(*self._ask(target, table, build))

    def _rank_completions(
        self, target: Target, table: Table, candidates: Column, k: int
    ) -> Ranking:
        """Candidates by the log odds of their members, after those that lack fewer known ones."""
        sets, new = domain_of(target).indicators(target.source, candidates)
        sets, count = sets[:, :-1], len(candidates)
        rarest = logit(0.25 / (target.domain.held + 0.5))

        def best(found: _Answer) -> tuple[Array, Array]:
            odds = logit(found.proba[:, :-1].clip(1e-9, 1 - 1e-9))
            odds[found.known] = _CONTRADICTION
            wanted = [(row, set(members)) for row, members in enumerate(found.new) if members]

            def score(part: slice) -> Array:
                scores = (sets[part] @ odds.T).T + rarest * np.array(list(map(len, new[part])))
                for row, members in wanted:
                    shared = [len(members.intersection(each)) for each in new[part]]
                    scores[row] += (_CONTRADICTION - rarest) * np.array(shared)
                given = found.known.sum(axis=1) + list(map(len, found.new))
                return np.asarray(scores - _CONTRADICTION * given[:, None])

            return top_k(score, len(found.block), count, min(k, count))

        indices, scores = self._ask(target, table, best)
        objects = self._as_given(target, candidates)
        return Ranking(
            indices, scores, (objects if objects.ndim == 1 else object_array(objects))[indices]
        )

    def misfit(self, target: Target) -> Misfit:
        classifier = target.network.cache.fill(
            self, "quick_classifier", lambda: MemberClassifier.fit(target, quick=True)
        )

        def misfit(shown: FeatureBatch, belief: Belief, whole: FeatureBatch) -> Array:
            sets, _ = domain_of(target).indicators(target.source, whole.columns[target.index])
            return below_unseen(classifier.misfit(target, shown, belief, sets))

        return misfit

    def unseen(self, target: Target, column: Column) -> Array:
        domain = domain_of(target)
        if np.sum(domain.member_counts == 1) >= _CLOSED * domain.held:
            return super().unseen(target, column)
        return np.array([bool(new) for new in domain.indicators(target.source, column)[1]], bool)

    def outcomes(self, target: Target, table: Table, truth: Column) -> Array:
        """Each record's F1, which is 1 if both sets are empty."""
        sets, new = domain_of(target).indicators(target.source, truth)
        sizes = sets[:, :-1].sum(axis=1) + list(map(len, new))

        def f1(found: _Answer) -> Array:
            rows, best = positions(truth.rows, found.block.rows), found.best
            shared, total = (sets[rows][:, :-1] * best).sum(axis=1), sizes[rows] + best.sum(axis=1)
            return np.where(total > 0, 2 * shared / np.maximum(total, 1), 1.0)

        return np.asarray(self._ask(target, table, f1))
