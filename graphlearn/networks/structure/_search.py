"""A greedy search for the relations that held-out records support.

Two classes are related if they depend on each other given the classes between them in the graph
so far. Edges are added, the strongest first, and removed when later ones explain them. Hyperedges
are then sought among the most promising triples, and the edges are judged again around them.
"""

from dataclasses import dataclass, field
from itertools import combinations

import networkx as nx
import numpy as np

from graphlearn.core import track
from graphlearn.networks.encoding import Members
from graphlearn.networks.structure._evidence import Pairs, RelationTests
from graphlearn.numerics.dependence import Dependence

_ROUNDS = 3
_TRIPLES = 150
# Each hyperedge adds hundreds of features to a network, so only the strongest are kept.
_CLASSES_A_HYPEREDGE = 3
# The most classes that a test is conditioned on.
_GIVEN = 5
# Features never capture a class wholly, so a trace of an indirect relation always remains. Under
# this share of the pair's plain dependence, or this many nats, it is taken for such a trace.
_TRACE, _LEAST = 0.05, 0.005
# Classes that share this many nats are copies of each other, such as a name and an id.
_COPIES = 8.0
# The standard errors that are asked for beyond the largest that chance gives among all the tests.
_MARGIN = 0.5


@dataclass
class Search:
    """The state of a search.

    Attributes
    ----------
    edges : dict of pair to float
        Each edge's strength.
    hyperedges : dict of triple to float
        The member that the other two explain best comes first.
    """

    evidence: RelationTests
    edges: dict[Members, float] = field(default_factory=dict)
    hyperedges: dict[Members, float] = field(default_factory=dict)

    def run(self) -> dict[Members, float]:
        """The relations, each in the order of the classes, with their strengths."""
        pairs: list[Members] = list(combinations(range(self._size), 2))
        plain = {p: self.evidence.edge(p[0], p[1]) for p in track(pairs, "Comparing classes")}
        pairs.sort(key=lambda pair: -plain[pair].information)
        self._settle(pairs)
        self._add_hyperedges()
        if self.hyperedges:
            self._settle(pairs)
            self._judge_edges_within_hyperedges()
        found = self.edges | {tuple(sorted(t)): nats for t, nats in self.hyperedges.items()}
        return dict(sorted(found.items()))

    @property
    def _size(self) -> int:
        return len(self.evidence.classes)

    def _holds(self, found: Dependence) -> bool:
        needed = np.sqrt(2 * np.log(max(self._size, 4) ** 2 / 2)) + _MARGIN
        return found.z > needed and found.information > _LEAST

    def _links(self) -> nx.Graph:
        graph = nx.empty_graph(self._size)
        for members in (*self.edges, *self.hyperedges):
            graph.add_edges_from(combinations(members, 2))
        return graph

    def _between(self, links: nx.Graph, own: int, others: Members) -> Members:
        """The neighbours of a class through which some others can be reached."""
        reached, border = {own, *others}, set(others)
        while border:
            border = {near for node in border for near in links.neighbors(node)} - reached
            reached |= border

        def relevance(near: int) -> float:
            return max(self.evidence.edge(near, other).information for other in others)

        between = [near for near in links[own] if near in reached and near not in others]
        return tuple(sorted(sorted(between, key=relevance, reverse=True)[:_GIVEN]))

    def _factors(self, own: int) -> Pairs:
        """The other two members of each hyperedge of a class."""
        return tuple(tuple(m for m in t if m != own) for t in self.hyperedges if own in t)

    def _strength(self, links: nx.Graph, a: int, b: int) -> float:
        """A pair's information given what separates it at either end, or 0 if either does so."""
        least, trace = np.inf, _TRACE * self.evidence.edge(a, b).information
        for given in sorted(
            {self._between(links, a, (b,)), self._between(links, b, (a,))}, key=len
        ):
            known = tuple(p for p in self._factors(a) + self._factors(b) if set(p) <= set(given))
            found = self.evidence.edge(a, b, given, known)
            if not self._holds(found) or found.information < trace:
                return 0.0
            least = min(least, found.information)
        return least

    def _settle(self, pairs: list[Members]) -> None:
        """Add and remove edges, but for those within a hyperedge, until nothing changes."""
        inside = {pair for triple in self.hyperedges for pair in combinations(sorted(triple), 2)}
        links, pairs = self._links(), [pair for pair in pairs if pair not in inside]
        for _ in range(_ROUNDS):
            before = set(self.edges)
            for pair in track(pairs, "Choosing edges"):
                if pair not in self.edges and self._is_worth_testing(links, *pair):
                    self._judge(links, pair)
            for pair in reversed(pairs):
                if pair in self.edges:
                    self._judge(links, pair)
            if before == set(self.edges):
                break

    def _is_worth_testing(self, links: nx.Graph, a: int, b: int) -> bool:
        """Classes that are independent by themselves may still be related given a neighbour."""
        return self._holds(self.evidence.edge(a, b)) or not set(links[a]).isdisjoint(links[b])

    def _judge(self, links: nx.Graph, pair: Members) -> None:
        if strength := self._strength(links, *pair):
            self.edges[pair] = strength
            links.add_edge(*pair)
        elif self.edges.pop(pair, None):
            links.remove_edge(*pair)

    def _add_hyperedges(self) -> None:
        evidence, links = self.evidence, self._links()
        neighbours = [tuple(links[node]) for node in range(self._size)]
        merits = {}
        for triple in track(evidence.promising_triples(neighbours, _TRIPLES), "Trying hyperedges"):
            if not any(self._are_copies(*pair) for pair in combinations(triple, 2)):
                merits[triple] = self._merit(triple)
        # A member's neighbour can stand in for it, but more weakly, and so is tried later.
        for triple in sorted(filter(merits.get, merits), key=merits.__getitem__, reverse=True):
            if len(self.hyperedges) >= max(self._size // _CLASSES_A_HYPEREDGE, 2):
                break
            is_new = not any(self._stands_for(triple, known) for known in self.hyperedges)
            if is_new and (found := self._hyperedge(self._links(), triple)):
                self.hyperedges.update([found])

    def _merit(self, triple: Members) -> float:
        """A triple's interactions, with nothing else given."""
        evidence = self.evidence
        for order in _orders(triple):
            if evidence.are_paired(*order):
                # An object that has a kernel is worth more than its id: new ones can be answered.
                described = sum(not evidence.classes[member].is_label for member in order[1:])
                return (1 + described) * evidence.paired_interaction(*order, ()).information
        found = [evidence.interaction(*order, ()) for order in _orders(triple)]
        return sum(each.information for each in found) * any(map(self._holds, found))

    def _are_copies(self, a: int, b: int) -> bool:
        return a == b or self.evidence.edge(a, b).information > _COPIES

    def _stands_for(self, triple: Members, known: Members) -> bool:
        return all(any(self._are_copies(own, other) for other in known) for own in triple)

    def _hyperedge(self, links: nx.Graph, triple: Members) -> tuple[Members, float] | None:
        """A triple in its order and its strength, if it is a hyperedge.

        One member's value must follow the others' product. So does that of the middle of a chain,
        so each of the others must follow the product of the rest too.
        """
        evidence, orders = self.evidence, _orders(triple)
        given = {order: self._between(links, order[0], order[1:]) for order in orders}
        for order in (order for order in orders if evidence.are_paired(*order)):
            paired = evidence.paired_interaction(*order, self._but_copies(given[order], triple))
            return (order, paired.information) if self._holds(paired) else None

        def test(order: tuple[int, int, int], whole: bool = False) -> Dependence:
            head, a, b = order
            return evidence.interaction(head, a, b, given[order], self._factors(head), whole=whole)

        found = {order: test(order) for order in orders}
        best = max(orders, key=lambda order: found[order].information)
        plain = max(evidence.edge(*pair).information for pair in combinations(triple, 2))
        if not self._holds(found[best]) or found[best].information < _TRACE * plain:
            return None
        # A sum has no interaction in its value, though it has one in its spread.
        flat = [order for order in orders if not self._holds(found[order])]
        if any(self._are_main(order, given[order]) for order in flat):
            return None
        if not all(self._holds(test(order, whole=True)) for order in flat):
            return None
        return best, float(np.mean([each.information for each in found.values()]))

    def _but_copies(self, given: Members, members: Members) -> Members:
        return tuple(g for g in given if not any(self._are_copies(g, m) for m in members))

    def _are_main(self, order: Members, given: Members) -> bool:
        """Whether each of two classes by itself shifts the value of the first."""
        head, a, b = order
        sides = [(a, b), (b, a)]
        return all(
            self._holds(self.evidence.main_effect(head, *s, given, alone=True)) for s in sides
        )

    def _judge_edges_within_hyperedges(self) -> None:
        """A member keeps an edge only for an effect that the hyperedge does not have."""
        links = self._links()
        for head, a, b in self.hyperedges:
            given = self._but_copies(self._between(links, head, (a, b)), (a, b))
            for member, other in [(a, b), (b, a)]:
                pair = (min(head, member), max(head, member))
                self.edges.pop(pair, None)
                effect = self.evidence.main_effect(head, member, other, given, alone=False)
                if self._holds(effect):
                    self.edges[pair] = effect.information
        for head, a, b in self.hyperedges:
            without = links.copy()
            without.remove_edges_from(list(links.edges(head)))
            self._judge(without, (min(a, b), max(a, b)))


def _orders(triple: Members) -> list[tuple[int, int, int]]:
    """A triple with each of its members first."""
    a, b, c = triple
    return [(a, b, c), (b, a, c), (c, a, b)]
