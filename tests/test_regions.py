from types import SimpleNamespace

import numpy as np
import pytest

from foldsearch.regions import Divider, Part


def part(positions, probability, share):
    """All find the same templates, and fill this share of the first one's domain."""
    ranking = SimpleNamespace(probabilities=[probability], scores=[18], templates=np.arange(20))
    made = Part(np.array(positions), ranking, None)
    vars(made)["best_match"] = made.positions, share
    return made


@pytest.mark.parametrize(("share", "lengths"), [(0.5, [100, 200]), (0.9, [100, 100, 100])])
def test_only_parts_of_a_domain_are_joined_around_another(monkeypatch, share, lengths):
    monkeypatch.setattr(Divider, "_ranked", lambda _, positions: part(positions, 0.99, 1))
    monkeypatch.setattr(Part, "spans", lambda *_: True)
    regions = [
        part(range(100), 0.8, share),
        part(range(100, 200), 0.99, 1),
        part(range(200, 300), 0.8, share),
    ]
    assert [len(r.positions) for r in Divider(None, None, None)._merged(regions)] == lengths


@pytest.mark.parametrize(("share", "lengths"), [(0.5, [200]), (0.9, [100, 100])])
def test_neighbours_that_each_fill_a_domain_stay_apart(monkeypatch, share, lengths):
    monkeypatch.setattr(Divider, "_ranked", lambda _, positions: part(positions, 0.99, 1))
    monkeypatch.setattr(Part, "spans", lambda *_: True)
    regions = [part(range(100), 0.8, share), part(range(100, 200), 0.8, 0.9)]
    assert [len(r.positions) for r in Divider(None, None, None)._merged(regions)] == lengths
